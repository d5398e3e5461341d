"""The tokenizers of pretrained models: their files, special tokens and chat templates."""
