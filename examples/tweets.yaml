# Tweets about disasters: a text column in a CSV, with line breaks inside quotes.
input: {files: disaster_tweets_train.csv}
label: target
features:
  text: {op: tokens, tokenizer: sentencepiece, vocab_size: 2000, lowercase: true, max_length: 80, pad: true}
  keyword: {op: vocabulary}
split: {key: text}
