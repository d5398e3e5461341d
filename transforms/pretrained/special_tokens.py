"""Puts a tokenizer's special tokens around the ids of a text or a pair, and cuts them to fit."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from transforms.lazy import Tensor, tf
from transforms.pretrained.tokenizer import Tokenizer


@dataclass(frozen=True)
class Slot:
    """The place of one special token or, if `id` is None, of all the ids of the next text."""

    id: int | None
    type_id: int = 0


def slots_of(tokenizer: Tokenizer, texts: int) -> list[Slot]:
    """Returns the layout of one or two texts. For a pair, BERT's is `[CLS] A [SEP] B [SEP]`.

    It is read off an example, and so holds for every kind of post-processor.
    """
    library = tokenizer.library
    example = library.encode(*[f"a {library.id_to_token(0)}"] * texts)
    tokens = zip(example.sequence_ids, example.ids, example.type_ids, strict=True)
    slots = []
    for text, run_tokens in itertools.groupby(tokens, lambda token: token[0]):
        run = [Slot(id_, type_id) for _, id_, type_id in run_tokens]
        slots += run if text is None else [Slot(None, run[0].type_id)]
    return slots


def count(slots: Sequence[Slot]) -> int:
    """Returns how many special tokens there are."""
    return sum(slot.id is not None for slot in slots)


def filled(slots: Sequence[Slot], texts: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Returns the ids and the type ids of each row, given the ragged ids of its texts."""
    rows, waiting = texts[0].nrows(), iter(texts)
    parts = [
        next(waiting)
        if slot.id is None
        else tf.RaggedTensor.from_row_splits(
            tf.fill([rows], tf.constant(slot.id, tf.int64)), tf.range(rows + 1), validate=False
        )
        for slot in slots
    ]
    ids = tf.concat(parts, axis=1)
    if not any(slot.type_id for slot in slots):
        return ids, tf.zeros_like(ids)
    types = [tf.zeros_like(part) + slot.type_id for part, slot in zip(parts, slots, strict=True)]
    return ids, tf.concat(types, axis=1)


def truncated(texts: Sequence[Tensor], room: int) -> list[Tensor]:
    """Cuts texts to `room` ids together. Of a pair, the longer text loses its end first.

    If both must be cut, the one that was longer keeps the odd id, as in `tokenizers`.
    """
    if len(texts) == 1:
        return [texts[0][:, :room]]
    first, second = (text.row_lengths() for text in texts)
    shorter_length = tf.minimum(tf.minimum(first, second), room // 2)
    first_length = tf.where(first > second, room - shorter_length, shorter_length)
    return [_heads(texts[0], first_length), _heads(texts[1], room - first_length)]


def in_pieces(ids: Tensor, room: int) -> tuple[Tensor, Tensor]:
    """Cuts each row into pieces of `room` ids. Returns all pieces, and how many each row has.

    With room for 2, the rows [[1, 2, 3], []] give [[1, 2], [3], []] and the counts [2, 1].
    """
    starts = ids.row_starts()
    starts = tf.ragged.range(starts, tf.maximum(ids.row_limits(), starts + 1), room)
    pieces = tf.RaggedTensor.from_row_starts(ids.values, starts.values, validate=False)
    return pieces, starts.row_lengths()


def _heads(ids: Tensor, lengths: Tensor) -> Tensor:
    starts = ids.row_starts()
    return tf.gather(
        ids.values, tf.ragged.range(starts, tf.minimum(starts + lengths, ids.row_limits()))
    )
