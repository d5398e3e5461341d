# UCI Adult. Copy this beside adult.data and adult.test, or set input.files.
input:
  files: {train: adult.data, test: adult.test}
  header: false
  names: [age, workclass, fnlwgt, education, education_num, marital_status, occupation,
          relationship, race, sex, capital_gain, capital_loss, hours_per_week, native_country, income]
  missing: ["?"]
columns:
  income: {type: string, replace: {"<=50K.": "<=50K", ">50K.": ">50K"}}
label: income
features:
  age: {op: z_score}
  age_band: [{op: bucketize, column: age, buckets: 10}, {op: one_hot}]
  education_num: {op: min_max}
  hours_per_week: {op: robust}
  capital_gain: [{op: log1p}, {op: z_score}]
  capital_gain_band: [{op: bucketize, column: capital_gain, boundaries: [1, 3000, 5000, 7000]}, {op: one_hot}]
  capital_loss: [{op: log1p}, {op: z_score}]
  workclass: {op: one_hot}
  marital_status: {op: one_hot}
  occupation: {op: one_hot}
  relationship: {op: one_hot}
  race: {op: one_hot}
  sex: {op: one_hot}
  native_country: {op: vocabulary, min_count: 20}
  job_and_degree: {op: cross, columns: [occupation, education], buckets: 1000}
split:
  ratios: {train: 0.9, eval: 0.1}
