# Tatoeba's pairs. An English sentence may have several translations, so it is the split key.
input: {files: spa.txt, format: text, delimiter: "\t", names: [en, es]}
features:
  en: &words {op: tokens, lowercase: true, strip_accents: true, split_punctuation: true, start: true, end: true}
  es: *words
split: {key: en}
