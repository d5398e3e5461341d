# Multi30k: line-aligned files that are already split.
input:
  format: parallel_text
  files:
    train: {en: train.en.gz, de: train.de.gz}
    eval: {en: val.en.gz, de: val.de.gz}
features:
  en: &words {op: tokens, lowercase: true, split_punctuation: true, top_k: 4000}
  de: *words
