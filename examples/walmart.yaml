# Weekly sales of each department of each store: half a year of history, to forecast four weeks.
# The data is Walmart's, from Kaggle's "Store Sales Forecasting".
input: {files: sales.zip/train.csv.zip}
label: Weekly_Sales
features:
  Weekly_Sales: {op: z_score, by: [Store, Dept]}
  IsHoliday: {op: keep}
  day_of_year: {op: calendar, column: Date, part: day_of_year}
  Dept: {op: vocabulary}
windows:
  series: [Store, Dept]
  order_by: Date
  length: 26
  horizon: 4
  stride: 2
  every: 7d
  fill: {Weekly_Sales: 0, IsHoliday: false}
  known: [IsHoliday, Date]
split: {cuts: {eval: -16w, test: -8w}}
