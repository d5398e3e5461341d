# Tatoeba's Chinese pairs. The third column credits each pair's authors.
input: {files: cmn.txt, format: text, delimiter: "\t", names: [en, zh, credit]}
features:
  en: {op: tokens, lowercase: true, split_punctuation: true}
  zh: {op: tokens, tokenizer: chars}
split: {key: en}
