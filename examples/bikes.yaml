# Hourly bike rentals: a day of history, to predict the next three hours.
# `every: row` lets windows jump the few hours that the file lacks.
input: {files: hour.csv}
label: cnt
features:
  cnt: {op: z_score}
  temp: {op: keep}
  hr: {op: keep}
windows: {order_by: [dteday, hr], length: 24, horizon: 3, every: row}
split: {cuts: {eval: 2012-09-01, test: 2012-11-01}}
