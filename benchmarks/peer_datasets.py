"""Tokenizes JSON lines with Hugging Face `datasets`, by a batched `map` on all cores.

It calls `tokenizers` itself, which is faster than by way of `transformers`. It neither splits nor
shuffles, and leaves the ids in its cache.

Usage: peer_datasets.py INPUT MODEL OUTPUT
"""

import os
import sys
from pathlib import Path

import datasets
import tokenizers


def main(source: str, model: str, output: str) -> None:
    tokenizer = tokenizers.Tokenizer.from_pretrained(model)

    def tokenized(batch: dict[str, list[str]]) -> dict[str, list[list[int]]]:
        return {"input_ids": [one.ids for one in tokenizer.encode_batch_fast(batch["text"])]}

    texts = datasets.Dataset.from_json(source, cache_dir=output)
    cores = len(os.sched_getaffinity(0))
    ids = texts.map(tokenized, batched=True, num_proc=cores, remove_columns=["text"])
    tokens = sum(len(chunk.flatten()) for chunk in ids.data["input_ids"].chunks)
    Path(output, "tokens.txt").write_text(str(tokens))


if __name__ == "__main__":
    main(*sys.argv[1:])
