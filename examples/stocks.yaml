# A SequenceExample of monthly prices for each share.
input: {files: stocks.csv}
features:
  symbol: {op: keep}
  date: {op: keep}
  price: {op: log1p}
group: {by: symbol, order_by: date}
split: {ratios: {train: 1}}
output: {format: sequence_example}
