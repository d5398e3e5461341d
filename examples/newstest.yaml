# newstest2014, with one SentencePiece model for both languages.
input:
  format: parallel_text
  files: {en: newstest2014.en, de: newstest2014.de}
features:
  en: &pieces {op: tokens, tokenizer: sentencepiece, vocab_size: 2000, vocabulary: both}
  de: *pieces
filters:
  - {column: en, min_length: 1, max_length: 80, max_ratio: 3, to: de}
