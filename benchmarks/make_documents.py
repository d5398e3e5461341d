"""Generates documents as JSON lines, whose words are GPT-2's own and follow Zipf's law.

One word in ten is made of two, so that it is rare and takes several tokens.

Usage: make_documents.py MEGABYTES FILE
"""

import json
import sys
from pathlib import Path

import numpy as np
import tokenizers

MODEL = "openai-community/gpt2"
GAPS = {" ": 0.78, "": 0.1, ", ": 0.06, ". ": 0.05, ".\n\n": 0.01}


def main(megabytes: int, path: Path) -> None:
    ids = tokenizers.Tokenizer.from_pretrained(MODEL).get_vocab()
    commonest_first = sorted(ids, key=ids.__getitem__)
    words = [one[1:] for one in commonest_first if one[0] == "Ġ" and one[1:].isascii()]
    words, gaps = (
        np.array([one for one in words if one.isalpha()], object),
        np.array(list(GAPS), object),
    )
    random, written = np.random.default_rng(0), 0
    with open(path, "w") as file:
        while written < megabytes * 10**6:
            count = int(random.lognormal(5.7, 0.9)) + 1
            chosen = words[(len(words) ** random.random(count)).astype(int) - 1]
            text = "".join(chosen + random.choice(gaps, count, p=list(GAPS.values())))
            written += file.write(json.dumps({"text": text}) + "\n")


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
