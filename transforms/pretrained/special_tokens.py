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


def without_repeats(slots: Sequence[Slot], texts: Sequence[Tensor]) -> list[Tensor]:
    """Drops a start or an end token that a text spells out, if the slots put the same beside it."""
    places = [place for place, slot in enumerate(slots) if slot.id is None]
    padded, stripped = [None, *(slot.id for slot in slots), None], []
    for place, ids in zip(places, texts, strict=True):
        before, after = padded[place], padded[place + 2]
        starts, limits = ids.row_starts(), ids.row_limits()
        values = tf.concat([ids.values, [-1]], axis=0)
        if before is not None:
            starts += tf.cast((starts < limits) & (tf.gather(values, starts) == before), tf.int64)
        if after is not None:
            last_ids = tf.gather(values, tf.maximum(limits - 1, 0))
            limits -= tf.cast((starts < limits) & (last_ids == after), tf.int64)
        is_bare = before is None and after is None
        stripped.append(ids if is_bare else tf.gather(ids.values, tf.ragged.range(starts, limits)))
    return stripped


def truncated(texts: Sequence[Tensor], room: int, side: str | None) -> list[Tensor]:
    """Cuts texts on one side, to `room` ids together. Of a pair, the longer text is cut first.

    If both must be cut, the one that was longer keeps the odd id, as in `tokenizers`.
    """
    if len(texts) == 1:
        return [_cut(texts[0], room, side)]
    first, second = (text.row_lengths() for text in texts)
    shorter_length = tf.minimum(tf.minimum(first, second), room // 2)
    first_length = tf.where(first > second, room - shorter_length, shorter_length)
    return [_cut(texts[0], first_length, side), _cut(texts[1], room - first_length, side)]


def in_pieces(ids: Tensor, room: int) -> tuple[Tensor, Tensor]:
    """Cuts each row into pieces of `room` ids. Returns all pieces, and how many each row has.

    With room for 2, the rows [[1, 2, 3], []] give [[1, 2], [3], []] and the counts [2, 1].
    """
    starts = ids.row_starts()
    starts = tf.ragged.range(starts, tf.maximum(ids.row_limits(), starts + 1), room)
    pieces = tf.RaggedTensor.from_row_starts(ids.values, starts.values, validate=False)
    return pieces, starts.row_lengths()


def _cut(ids: Tensor, lengths: Tensor | int, side: str | None) -> Tensor:
    starts, limits = ids.row_starts(), ids.row_limits()
    if side == "left":
        starts = tf.maximum(limits - lengths, starts)
    return tf.gather(ids.values, tf.ragged.range(starts, tf.minimum(starts + lengths, limits)))
