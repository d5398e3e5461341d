"""Runs `tokenizers` on a column of texts."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.columns import arrays
from transforms.pretrained.tokenizer import MAIN_FILE, Tokenizer

_BATCH_BYTES = 2**18
"""The library keeps about a hundred bytes for each token of a batch."""


def encode(texts: pa.StringArray, tokenizer: Tokenizer) -> pa.ListArray:
    """Returns each text's ids, without special tokens around them."""
    if not _takes_words_alone(tokenizer):
        return _encoded(texts, tokenizer)
    words, bounds = _words_of(texts)
    distinct = words.dictionary_encode()
    ids, word_bounds = arrays.unlisted(
        _encoded(distinct.dictionary, tokenizer).take(distinct.indices)
    )
    return arrays.listed(ids, word_bounds[bounds])


def encode_words(words: pa.StringArray, tokenizer: Tokenizer) -> pa.ListArray:
    """Returns each word's ids, as `transformers` does with `is_split_into_words`.

    A tokenizer of bytes has other ids for a word after a space, and its model has learnt those.
    `transformers` calls this `add_prefix_space`.
    """
    distinct = words.dictionary_encode()
    texts = distinct.dictionary
    if "ByteLevel" in str(tokenizer.settings(MAIN_FILE).get("pre_tokenizer")):
        is_token = pc.is_in(
            texts, pa.array(["", *(token.content for token in tokenizer.added_tokens)])
        )
        is_ready = pc.or_(is_token, pc.starts_with(texts, " "))
        texts = pc.if_else(is_ready, texts, pc.binary_join_element_wise(" ", texts, ""))
    return _encoded(texts, tokenizer).take(distinct.indices)


def in_batches(texts: pa.StringArray) -> Iterator[list[str]]:
    """Yields the texts in batches of about `_BATCH_BYTES`."""
    bounds = arrays.runs(arrays.lengths_of(texts).cumsum() // _BATCH_BYTES)
    return (texts[start:stop].to_pylist() for start, stop in itertools.pairwise(bounds))


def as_lists(rows: Sequence[Sequence[int]]) -> pa.ListArray:
    """Returns the library's lists of ids in Arrow."""
    bounds = arrays.bounds_of(np.fromiter(map(len, rows), np.int64, len(rows)))
    ids = np.fromiter(itertools.chain.from_iterable(rows), np.int64, bounds[-1])
    return arrays.listed(pa.array(ids), bounds)


def _encoded(texts: pa.StringArray, tokenizer: Tokenizer) -> pa.ListArray:
    encode_batch = tokenizer.library.encode_batch_fast
    lists = [
        as_lists([encoding.ids for encoding in encode_batch(batch, add_special_tokens=False)])
        for batch in in_batches(texts)
    ]
    return pa.concat_arrays([as_lists([]), *lists])


def _takes_words_alone(tokenizer: Tokenizer) -> bool:
    """Whether a text's ids are its words' ids, so that each distinct word is encoded once.

    That holds for GPT-2's pattern, in which a space only ever starts a token or follows another.
    """
    settings = tokenizer.settings(MAIN_FILE)
    pre_tokenizer = settings.get("pre_tokenizer") or {}
    *earlier, last = pre_tokenizer.get("pretokenizers") or [pre_tokenizer]
    return (
        not settings.get("normalizer")
        and all(step["type"] == "Digits" for step in earlier)
        and last.get("type") == "ByteLevel"
        and last.get("use_regex", True)
        and not any(token.rstrip or " " in token.content for token in tokenizer.added_tokens)
    )


def _words_of(texts: pa.StringArray) -> tuple[pa.StringArray, arrays.Ints]:
    """Cuts texts before each space that follows a visible ASCII character: `a`, ` b,`, `  c`.

    It also returns the bounds between the words of one text and those of the next.
    """
    data = np.frombuffer(arrays.joined(texts), np.uint8)
    text_bounds = arrays.bounds_of(arrays.lengths_of(texts))
    is_bound = np.zeros(len(data) + 1, bool)
    is_bound[1:-1] = (data[1:] == ord(" ")) & (data[:-1] > ord(" ")) & (data[:-1] <= ord("~"))
    is_bound[text_bounds] = True
    word_bounds = np.flatnonzero(is_bound)
    return arrays.cut(data, word_bounds).view(pa.string()), word_bounds.searchsorted(text_bounds)
