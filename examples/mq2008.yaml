# LETOR's MQ2008 as TensorFlow Ranking's lists: one for each query.
input: {files: test.txt, format: libsvm}
features:
  qid: {op: keep}
  features: {op: z_score, by_channel: true}
group: {by: qid}
output: {format: elwc}
