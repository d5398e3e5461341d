"""Trains and loads SentencePiece models."""

import functools
import io
import itertools
from typing import Any

import pyarrow as pa

from transforms.fitting import FitError, FittedValues, Fitting
from transforms.lazy import tf, tf_text, tft

_THREADS = 4
"""Each thread sums its own share, so the model depends on the thread count, not on the cores."""


def train(counts: pa.Table, size: int, fitting: Fitting) -> bytes:
    """Trains a unigram model on counted sentences, which the graph has normalized already."""
    import sentencepiece

    repeats = map(itertools.repeat, counts["token"].to_pylist(), counts["count"].to_pylist())
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=itertools.chain.from_iterable(repeats),
            model_writer=model,
            vocab_size=size,
            hard_vocab_limit=False,
            normalization_rule_name="identity",
            max_sentence_length=2**16,
            num_threads=_THREADS,
            minloglevel=2,
            pad_id=0,
            unk_id=1,
            bos_id=2,
            eos_id=3,
        )
    except RuntimeError as error:
        raise FitError(
            f"SentencePiece cannot learn feature {fitting.name!r} from {len(counts):,} texts with a"
            f" `vocab_size` of {size:,}: {str(error).rpartition('] ')[2]}"
        ) from None
    return model.getvalue()


def describe(model: bytes, feature: str) -> dict[str, int]:
    """Returns the size and the special ids. Special ids that a model lacks follow its pieces."""
    import sentencepiece

    try:
        pieces = sentencepiece.SentencePieceProcessor(model_proto=model)
    except RuntimeError:
        raise FitError(f"The `model` of feature {feature!r} is not SentencePiece's.") from None
    unused_ids = itertools.count(pieces.vocab_size())
    start, end = (
        id_ if id_ >= 0 else next(unused_ids) for id_ in (pieces.bos_id(), pieces.eos_id())
    )
    marks = {"unknown_id": pieces.unk_id(), "start_id": start, "end_id": end}
    if not pieces.is_control(0):  # Then 0 stands for some text, and cannot be the padding.
        marks["pad_id"] = pieces.pad_id() if pieces.pad_id() >= 0 else next(unused_ids)
    return marks | {"size": next(unused_ids)}


def tokenizer(fitted: FittedValues) -> Any:
    """Returns tensorflow-text's tokenizer for a fitted model."""
    model = fitted.read_asset()
    if tf.executing_eagerly():
        return _eager_tokenizer(model)
    return tft.make_and_track_object(lambda: tf_text.SentencepieceTokenizer(model))


@functools.lru_cache(maxsize=8)
def _eager_tokenizer(model: bytes) -> Any:
    return tf_text.SentencepieceTokenizer(model)
