# Card payments, whose chargebacks come within a week. make_payments.py writes the files.
input: {files: days/*.csv}
join: [{files: chargebacks.csv, key: id, serving: given}]
derive: {fraud: CAST(reported IS NOT NULL AS BIGINT)}
label: fraud
history:
  terminal_fraud: {of: fraud, by: terminal, order_by: time, aggregate: mean, within: 7d, delay: 7d}
  usual_amount: {of: amount, by: card, order_by: time, aggregate: mean, within: 14d}
  terminals: {of: terminal, by: card, order_by: time, aggregate: count_distinct, within: 1d}
features:
  amount: [log1p, z_score]
  usual_amount: [log1p, z_score]
  terminal_fraud: {op: keep, fill: 0}
  terminals: z_score
  card: vocabulary
# The labels of the last week are not all in yet, so no model learns from them or is judged by them.
split: {cuts: {eval: -14d, recent: -7d}}
sample: {where: fraud = 0, keep: 0.25}
checks:
  min_rows: 1000
  fail_on: [drift, mostly_empty, constant, empty_split]
  allow: {drift: [reported, terminal_fraud], mostly_empty: [reported]}
