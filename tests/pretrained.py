"""Tiny tokenizers that are trained on the spot, and real ones from the hub."""

import csv
import functools
import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest
from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

CORPUS = [
    "The quick brown fox jumps over the lazy dog, doesn't it?",
    "Café crème, naïve façade. ÅNGSTRÖM straße İstanbul ΟΔΟΣ",
    "東京 is in 日本. 한국어 0123456789 (a+b)=c; user assistant system",
]
CHAT_ML = (
    "{% for m in messages %}{{ '<|start|>' + m.role + '\\n' + m.content + '<|end|>\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|start|>assistant\\n' }}{% endif %}"
)


def saved(folder, tokenizer, **config):
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return str(folder)


def library(folder, max_length=None):
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_length) if max_length else tokenizer.no_truncation()
    return tokenizer


def wordpiece(**normalizing):
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]", max_input_chars_per_word=12))
    tokenizer.normalizer = normalizers.BertNormalizer(**normalizing)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    special = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"]
    trainer = trainers.WordPieceTrainer(vocab_size=160, special_tokens=special, show_progress=False)
    tokenizer.train_from_iterator(CORPUS, trainer)
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    return tokenizer


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    """The folder of a WordPiece tokenizer, whose padding is 3."""
    return saved(tmp_path_factory.mktemp("bert"), wordpiece())


@pytest.fixture(scope="session")
def gpt(tmp_path_factory):
    """The folder of a tokenizer of bytes with a chat template. It ends and pads with 2."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor, tokenizer.decoder = processors.ByteLevel(), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=400,
        special_tokens=["<|start|>", "<|end|>", "<eos>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([*CORPUS, "a  b   c\n\n d \n"], trainer)
    folder = tmp_path_factory.mktemp("gpt")
    return saved(folder, tokenizer, eos_token="<eos>", chat_template=CHAT_ML)


@functools.cache
def from_hub(name):
    """Returns a model's folder. Another process fetches it, since tests reach loopback only."""
    program = (
        "import sys, huggingface_hub as hub; from transforms.pretrained.tokenizer import FILES;"
        "print(hub.snapshot_download(sys.argv[1], allow_patterns=list(FILES)))"
    )
    result = subprocess.run([sys.executable, "-c", program, name], capture_output=True, text=True)
    if result.returncode:
        pytest.skip(f"The hub does not give {name}")
    return result.stdout.strip()


def as_jsonl(rows):
    return {"a.jsonl": "".join(json.dumps(row) + "\n" for row in rows)}


def public_texts(data):
    """Returns the tweets, messages and sentences of the public data sets."""

    def lines(path):
        content = Path(data, path).read_bytes()
        return (gzip.decompress(content) if path.endswith(".gz") else content).decode().split("\n")

    with open(data / "text_classification/disaster_tweets_train.csv", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    texts += lines("text_classification/SMSSpamCollection") + lines("parallel/tatoeba/cmn.txt")
    for language in "en", "de":
        texts += lines(f"parallel/wmt14/newstest2014.{language}")
        texts += lines(f"parallel/multi30k/train.{language}.gz")
    return texts
