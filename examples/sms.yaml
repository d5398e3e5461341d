# The SMS Spam Collection: a label, a tab, and a message in which quotes mean nothing.
input: {files: SMSSpamCollection, format: text, delimiter: "\t", names: [kind, message]}
label: kind
features:
  message: {op: tokens, lowercase: true, split_punctuation: true, min_count: 2, max_length: 64}
  weights: {op: tfidf, column: message, lowercase: true, ngrams: 2, top_k: 500}
split: {method: stratified}
