input:
  files: customers.csv
label: churned
features:
  age: {op: z_score, flag_missing: true}
  city: {op: vocabulary}
  plan: {op: one_hot}
  monthly_spend: [{op: log1p}, {op: z_score}]
  support_calls: {op: min_max}
  joined: {op: calendar, parts: [month, weekday], cyclic: true}
split:
  key: customer_id
