"""What the ops on a pretrained tokenizer share: its copy, its padding, and decoding."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pydantic

from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.base import RowContext
from transforms.ops.interfaces import ATTENTION_MASK, ChartValues, Pretrained
from transforms.ops.text.padding import check_padding
from transforms.pretrained.tokenizer import Tokenizer


class PretrainedOp(Pretrained):
    """Gives the ids of a pretrained model, with lists beside them that have an entry for each.

    Attributes:
        pretrained: A model's name on the Hugging Face Hub, or a folder with its tokenizer's files.
        revision: A branch, tag or commit on the hub. The output's config records the commit.
        max_length: The most ids to store, special tokens included.
        truncation_side: The side, `left` or `right`, on which a longer text is cut. By default it
            is the tokenizer's own.
        pad: Whether to store `max_length` ids always, with `NAME_attention_mask` beside them.
    """

    takes = ("string",)
    gives = "tokens"
    on_lists: ClassVar[Literal["items", "whole", "never"]] = "never"
    folder_options = ("pretrained",)

    pretrained: str = pydantic.Field(min_length=1)
    revision: str | None = None
    max_length: pydantic.PositiveInt | None = None
    truncation_side: Literal["left", "right"] | None = None
    pad: bool = False

    @pydantic.model_validator(mode="after")
    def _check_padding(self) -> Self:
        if self.pad:
            check_padding(self.max_length)
        if self.fill is not None or self.flag_missing:
            raise ValueError("a missing text is an empty one, so it takes no `fill` and no flag")
        return self

    @property
    def tokenizer_source(self) -> tuple[str, str | None]:
        return self.pretrained, self.revision

    def with_tokenizer(self, tokenizer: Tokenizer) -> Self:
        own_side = "left" if tokenizer.truncation_side == "left" else None
        revision = tokenizer.revision or self.revision
        return self.changed(revision=revision, truncation_side=self.truncation_side or own_side)

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        tokenizer = fitting.inputs.tokenizers[fitting.name]
        folder = f"tokenizer-{tokenizer.checksum[:8]}"
        fitting.assets |= {f"{folder}/{name}": file for name, file in tokenizer.files.items()}
        size = max(tokenizer.library.get_vocab().values()) + 1
        pad_id = size if tokenizer.pad_id is None else tokenizer.pad_id
        values = {"asset": folder, "size": max(size, pad_id + 1), "pad_id": pad_id}
        if tokenizer.unknown_id is not None:
            values["unknown_id"] = tokenizer.unknown_id
        return values

    @property
    def beside_ids(self) -> tuple[str, ...]:
        """The suffixes of the lists that have an entry for each id, such as `loss_mask`."""
        return ()

    @property
    def extras(self) -> tuple[str, ...]:
        return (*self.beside_ids, ATTENTION_MASK) if self.pad else self.beside_ids

    @property
    def prepared_suffixes(self) -> tuple[str, ...]:
        return "ids", *self.beside_ids

    def lists(self, values: Any, fitted: FittedValues) -> Sequence[Tensor]:
        """Returns the ragged ids and the lists of `beside_ids`. Prepared columns need no change."""
        return values

    def outputs(self, values: Any, rows: RowContext, fitted: FittedValues) -> Sequence[Tensor]:
        ids, *parallel = self.lists(values, fitted)
        if not self.pad:
            return [ids, *parallel]
        shape, zero_padded = [None, self.max_length], [*parallel, tf.ones_like(ids)]
        padded = [ids.to_tensor(fitted.pad_id, shape=shape)]
        padded += [ragged.to_tensor(0, shape=shape) for ragged in zero_padded]
        return [tf.ensure_shape(dense, shape) for dense in padded]

    @property
    def length_limit(self) -> int | None:
        return self.max_length

    @property
    def decodes_special_tokens(self) -> bool:
        """Whether `invert` keeps the special tokens in its text."""
        return False

    def invert(self, values: Tensor, fitted: FittedValues) -> Tensor:
        """Returns the text of each row of ids, without the padding at its end."""
        *outer, length = values.shape
        rows = np.reshape(values, [math.prod(outer), length])
        if rows.size and (rows.dtype.kind == "f" or rows.min() < 0 or rows.max() >= fitted["size"]):
            raise NotImplementedError(f"it takes ids from 0 to {fitted['size'] - 1}")
        unpadded = [row[: len(np.trim_zeros(row != fitted.pad_id, "b"))].tolist() for row in rows]
        library = Tokenizer.stored_in(fitted.asset_path).library
        texts = library.decode_batch(unpadded, not self.decodes_special_tokens)
        return tf.constant(texts, tf.string, outer)

    def count_unknown(self, ids: np.ndarray, fitted: FittedValues) -> tuple[int, int] | None:
        if fitted.values.get("unknown_id") in (None, fitted.pad_id):
            return None
        return int((ids == fitted["unknown_id"]).sum()), int((ids != fitted.pad_id).sum())

    def chart(self, stored: np.ndarray, fitted: FittedValues) -> ChartValues:
        library = Tokenizer.stored_in(fitted.asset_path).library

        def spelt(ids: list[int]) -> list[str]:
            return [library.decode([id_]).strip() or library.id_to_token(id_) for id_ in ids]

        is_special = np.isin(stored, [fitted.pad_id, *library.get_added_tokens_decoder()])
        return ChartValues("Commonest tokens", stored[~is_special], spelt)
