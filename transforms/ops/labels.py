"""The ops that a label gets when `features` gives it none, and the op of the weight."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.columns import TYPES, arrays
from transforms.columns.raw_column import RawColumn
from transforms.fitting import FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.base import CATEGORIES, Op
from transforms.ops.categories import lookup
from transforms.ops.categories.one_hot import MultiHot
from transforms.ops.interfaces import KeepsClasses, RejectsRows, Reportable
from transforms.ops.keep import Keep
from transforms.ops.mask import Mask

IGNORED_CLASS = -100
"""Pads a list of labels. PyTorch's losses ignore it, and so do Keras's with `ignore_class`."""


class Classes(Reportable, RejectsRows, KeepsClasses):
    """Gives a label's class as 0..k-1, or -1 for a value that is not among the classes."""

    takes: ClassVar[tuple[str, ...]] = CATEGORIES
    gives = "ids"

    op: str = "classes"
    classes: tuple[str, ...] | None = None

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        classes = list(self.classes or fitting.inputs.classes[fitting.name])
        return {"classes": classes, "size": len(classes)}

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        with tf.init_scope():
            ids = tf.range(fitted["size"], dtype=tf.int64)
            entries = tf.lookup.KeyValueTensorInitializer(fitted["classes"], ids)
            table = tf.lookup.StaticHashTable(entries, default_value=-1)
        return table.lookup(values)

    def invert(self, values: Tensor, fitted: FittedValues) -> Tensor:
        if values.dtype.is_floating or not values.shape.rank:
            return lookup.words(fitted["classes"], values)
        is_ignored = tf.equal(values, IGNORED_CLASS)
        names = lookup.words(fitted["classes"], tf.where(is_ignored, tf.zeros_like(values), values))
        return tf.where(is_ignored, "", names)

    def known_values(self, fitted: FittedValues) -> Sequence[str]:
        return fitted["classes"]

    @property
    def refuses_rows(self) -> bool:
        return bool(self.classes)

    def refusals(self, values: pa.Array, column: RawColumn) -> Iterator[tuple[str, arrays.Mask]]:
        outside = unknown_among(column.categories(values), self.classes or ())
        yield "is none of the label's `classes`", outside

    def classes_of(self, labels: pa.Array, column: RawColumn) -> pa.Array:
        return column.categories(labels)


def unknown_among(names: pa.Array, classes: Sequence[str]) -> arrays.Mask:
    """Tells which rows have a name, or a list with a name, that is none of some classes."""
    return arrays.any_item(names, lambda items: ~arrays.mask(pc.is_in(items, pa.array(classes))))


class Weight(RejectsRows):
    """Gives a row's weight in the loss as float32.

    Attributes:
        type: The type of the weight's column.
    """

    takes = ("float", "float64", "int", "bool")
    reads = "raw"
    gives = "float"

    op: str = "weight"
    type: str

    def apply(self, values: Tensor, fitted: FittedValues) -> Tensor:
        return tf.cast(TYPES[self.type].as_numbers(values), tf.float32)

    def invert(self, values: Tensor, fitted: FittedValues) -> Tensor:
        return values

    def refusals(self, values: pa.Array, column: RawColumn) -> Iterator[tuple[str, arrays.Mask]]:
        yield "is the weight, and is missing", column.is_missing(values)
        weights = values.to_numpy()
        yield "is the weight, and is negative", weights < 0
        yield "is the weight, and is infinite as a float32", weights > np.finfo(np.float32).max


IMPLIED_OPS: dict[str, type[Op]] = {"classes": Classes, "weight": Weight}


def label_chain(
    column: RawColumn, classes: tuple[str, ...] | None, *, ordered: bool
) -> tuple[Op, ...]:
    """Returns the default ops of a label.

    Strings become class ids, and lists of strings become multi-hot unless `ordered`. Numbers stay
    as they are, unless `classes` lists them. A mask becomes its ids.
    """
    if column.type.name in Mask.takes:
        return (Mask(op="mask"),)
    if not (classes or column.type.is_text):
        return (Keep(op="keep"),)
    if column.is_ragged and not ordered:
        return Classes(classes=classes), MultiHot(op="multi_hot")
    return (Classes(classes=classes),)
