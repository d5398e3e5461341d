"""The op `tokens`, where it names a `pretrained` model."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pydantic

from transforms.columns import arrays, tensors
from transforms.columns.tensors import Lists, Values
from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.interfaces import PreparedValues
from transforms.ops.text.pretrained import PretrainedOp
from transforms.pretrained import encoding, special_tokens, wordpiece
from transforms.pretrained.special_tokens import Slot
from transforms.pretrained.tokenizer import Tokenizer


class PretrainedTokens(PretrainedOp):
    """Gives the ids that a pretrained model's own tokenizer does, with its special tokens.

    Attributes:
        columns: Two columns that make a pair of texts. `NAME_type_ids` then tells them apart.
        start: Adds the model's start token, if the tokenizer puts none before a text.
        end: Adds the model's end token, if the tokenizer puts none after a text.
        pieces: Makes several records of a text that is longer than `max_length`.
        in_graph: Whether the graph tokenizes. By default it does for BERT's WordPiece.
    """

    option_for_words = "is_split_into_words"

    columns: tuple[str, ...] = pydantic.Field((), min_length=2, max_length=2)
    start: bool = False
    end: bool = False
    pieces: bool = False
    in_graph: bool | None = None

    @pydantic.model_validator(mode="after")
    def _check_pieces(self) -> Self:
        if self.pieces and (not self.max_length or self.columns or self.in_graph):
            raise ValueError("`pieces` needs a `max_length` and one text, and is not `in_graph`")
        return self

    @property
    def sources(self) -> tuple[str, ...]:
        return self.columns

    def combine(self, values: Sequence[Tensor]) -> Tensor:
        return tf.stack(values, axis=1)

    def with_tokenizer(self, tokenizer: Tokenizer) -> Self:
        fits_in_graph = wordpiece.fits_in_graph(tokenizer)
        if self.in_graph and not fits_in_graph:
            raise ValueError("only BERT's WordPiece runs in the graph. Leave out `in_graph`")
        if self.max_length and self._room(self._slots(tokenizer)) < self._text_count:
            raise ValueError("`max_length` leaves no room beside the special tokens")
        self._marks(tokenizer)
        in_graph = fits_in_graph and not self.pieces if self.in_graph is None else self.in_graph
        return super().with_tokenizer(tokenizer).changed(in_graph=in_graph)

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        tokenizer = fitting.inputs.tokenizers[fitting.name]
        slots = self._slots(tokenizer)
        first, last = slots[0].id, slots[-1].id
        marks = {
            "start_id": _first_of(first, *map(tokenizer.special_id, ["decoder_start", "bos"])),
            "end_id": _first_of(last, tokenizer.special_id("eos")),
        }
        values = {key: id_ for key, id_ in marks.items() if id_ is not None}
        values |= {"has_start": first is not None, "has_end": last is not None}
        return super().fit(fitting) | values

    def marks(self, fitted: FittedValues) -> tuple[bool, bool] | None:
        if self.pieces or not {"start_id", "end_id"} <= fitted.values.keys():
            return None
        return fitted["has_start"], fitted["has_end"]

    @property
    def beside_ids(self) -> tuple[str, ...]:
        return ("type_ids",) if self.columns else ()

    # In the graph.

    def lists(self, values: Any, fitted: FittedValues) -> Sequence[Tensor]:
        if not self.in_graph:
            return values
        tokenizer = Tokenizer.stored_in(fitted.asset_path)
        return self._assembled(self._graph_ids(values, tokenizer), self._slots(tokenizer))[0]

    def is_cut(self, values: Tensor, fitted: FittedValues) -> Tensor:
        tokenizer = Tokenizer.stored_in(fitted.asset_path)
        return self._assembled(self._graph_ids(values, tokenizer), self._slots(tokenizer))[1]

    def difference(self, values: Tensor, stored: Values, fitted: FittedValues) -> str | None:
        texts = self._as_columns(values)
        expected = self.prepare(texts, Tokenizer.stored_in(fitted.asset_path)).columns[0]
        rows = stored.rows() if isinstance(stored, Lists) else stored
        differing = [
            str(text)
            for row, ids, text in zip(rows, expected.to_pylist(), texts[0].to_pylist(), strict=True)
            if row.tolist() != ids + [fitted.pad_id] * (len(row) - len(ids)) * self.pad
        ]
        if not differing:
            return None
        return (
            f"has other ids than `tokenizers` gives for {len(differing):,} of {len(rows):,} sampled"
            f" texts, such as {min(differing, key=len)[:80]!r}."
        )

    def _graph_ids(self, values: Tensor, tokenizer: Tokenizer) -> list[Tensor]:
        """Both texts of a pair go through one tokenizer, so that the graph holds it once."""
        ids = wordpiece.ids_of(tf.reshape(values, [-1]), tokenizer)
        count = self._text_count
        return [ids[text::count] for text in range(count)] if self.columns else [ids]

    def _as_columns(self, values: Tensor) -> list[pa.Array]:
        """Undoes `combine`."""
        return [pa.array(texts, pa.string()) for texts in values.numpy().T]

    # Before the graph.

    @property
    def prepared_suffixes(self) -> tuple[str, ...]:
        return () if self.in_graph else super().prepared_suffixes

    @property
    def makes_pieces(self) -> bool:
        return self.pieces

    def prepare(self, texts: Sequence[pa.Array], tokenizer: Tokenizer) -> PreparedValues:
        ids = [self._library_ids(column, tokenizer) for column in texts]
        if self.pieces:
            return PreparedValues(
                [self._in_pieces(ids[0], tokenizer)], np.zeros(len(texts[0]), bool)
            )
        lists, is_cut = self._assembled(ids, self._slots(tokenizer))
        return PreparedValues(list(map(tensors.to_arrow, lists)), is_cut.numpy())

    def _library_ids(self, texts: pa.Array, tokenizer: Tokenizer) -> Tensor:
        return tensors.from_arrow(
            encoding.encode(texts, tokenizer), tf.RaggedTensorSpec([None, None], tf.int64)
        )

    def _in_pieces(self, ids: Tensor, tokenizer: Tokenizer) -> pa.ListArray:
        """Cuts each text's ids into pieces of at most `max_length`, special tokens included.

        `start` and `end` mark the whole text. The tokenizer's special tokens go around each piece.
        """
        before, after = self._marks(tokenizer)
        around_text, slots = (
            [*map(Slot, before), Slot(None), *map(Slot, after)],
            self._slots(tokenizer),
        )
        texts = special_tokens.without_repeats(
            around_text, special_tokens.without_repeats(slots, [ids])
        )
        whole, _ = special_tokens.filled(around_text, texts)
        pieces, counts = special_tokens.in_pieces(whole, self._room(slots))
        pieces, _ = special_tokens.filled(slots, [pieces])
        return arrays.listed(tensors.to_arrow(pieces), arrays.bounds_of(counts.numpy()))

    # Either way.

    @property
    def _text_count(self) -> int:
        return len(self.columns) or 1

    def _marks(self, tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
        """Returns the ids that `start` and `end` add."""
        slots = special_tokens.slots_of(tokenizer, self._text_count)

        def added(option: str, role: str, outermost: Slot) -> list[int]:
            if not getattr(self, option) or outermost.id is not None:
                return []
            if (token_id := tokenizer.special_id(role)) is None:
                raise ValueError(f"`{option}` needs the model's `{role}_token`, and it names none")
            return [token_id]

        return added("start", "bos", slots[0]), added("end", "eos", slots[-1])

    def _slots(self, tokenizer: Tokenizer) -> list[Slot]:
        """Returns the layout of one record."""
        layout = special_tokens.slots_of(tokenizer, self._text_count)
        before, after = ([], []) if self.pieces else self._marks(tokenizer)
        return [*map(Slot, before), *layout, *(Slot(id_, layout[-1].type_id) for id_ in after)]

    def _room(self, slots: Sequence[Slot]) -> int:
        return (self.max_length or np.iinfo(np.int32).max) - special_tokens.count(slots)

    def _assembled(
        self, ids: Sequence[Tensor], slots: Sequence[Slot]
    ) -> tuple[Sequence[Tensor], Tensor]:
        """Returns the lists to store, and which rows were cut, given the ids of each text."""
        ids = special_tokens.without_repeats(slots, ids)
        lists = special_tokens.filled(slots, self._truncated(ids, slots))
        return lists[: 1 + len(self.beside_ids)], self._are_too_long(ids, slots)

    def _truncated(self, ids: Sequence[Tensor], slots: Sequence[Slot]) -> Sequence[Tensor]:
        if not self.max_length:
            return ids
        return special_tokens.truncated(ids, self._room(slots), self.truncation_side)

    def _are_too_long(self, ids: Sequence[Tensor], slots: Sequence[Slot]) -> Tensor:
        return tf.add_n([text_ids.row_lengths() for text_ids in ids]) > self._room(slots)


def _first_of(*ids: int | None) -> int | None:
    return next((id_ for id_ in ids if id_ is not None), None)
