# The job of peer_tft_pairs.py: words as they stand, and 50,000 of them for each language.
input:
  format: parallel_text
features:
  en: &words {op: tokens, normalize: null, top_k: 50000}
  de: *words
