"""The op that stores an image's boxes as the Object Detection API reads them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from transforms.columns import arrays, boxes
from transforms.columns.raw_column import RawColumn
from transforms.fitting import FitError, FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.base import RowContext
from transforms.ops.interfaces import ChartValues
from transforms.ops.labels import Classes, unknown_among


class Boxes(Classes):
    """Gives the class ids of an image's boxes, from 1, and stores their corners beside them.

    Attributes:
        classes: The classes, in the order of their ids. An image with another class is rejected. By
            default they are those that the data set lists, or else those that its boxes have.
    """

    takes = ("boxes",)
    reads = "raw"
    on_lists = "never"

    op: str

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        found, in_train = (
            fitting.inputs.classes[fitting.name],
            fitting.inputs.train_classes[fitting.name],
        )
        if not in_train:
            raise FitError("No image of train has a box. Check the input and its `format`.")
        kept = found[: fitting.kept.values["size"] - 1] if fitting.kept else ()
        ordered = [*kept, *_sorted(found[:in_train]), *_sorted(found[in_train:])]
        classes = self.classes or list(dict.fromkeys(ordered))
        return {"classes": [boxes.BACKGROUND, *classes], "size": 1 + len(classes)}

    @property
    def extras(self) -> tuple[str, ...]:
        return *boxes.LISTS, *boxes.TEXTS

    def outputs(self, values: Tensor, rows: RowContext, fitted: FittedValues) -> Sequence[Tensor]:
        specs = dict.fromkeys(boxes.TEXTS, tf.io.FixedLenFeature([], tf.string, ""))
        for key, dtype in boxes.LISTS.items():
            specs[key] = tf.io.RaggedFeature(tf.as_dtype(dtype), row_splits_dtype=tf.int64)
        parsed = tf.io.parse_example(values, specs)
        names = parsed[boxes.CLASS_NAMES]
        return [names.with_values(self.apply(names.values, fitted)), *map(parsed.get, self.extras)]

    def refusals(self, values: pa.Array, column: RawColumn) -> Iterator[tuple[str, arrays.Mask]]:
        unknown = unknown_among(boxes.class_names(values), self.classes or ())
        yield "has a box of none of the label's `classes`", unknown

    def classes_of(self, labels: pa.Array, column: RawColumn) -> pa.Array:
        return boxes.class_names(labels)

    def chart(self, stored: np.ndarray, fitted: FittedValues) -> ChartValues:
        return ChartValues(
            "Boxes by class", stored, lambda ids: np.take(fitted["classes"], ids).tolist()
        )


def _sorted(names: Sequence[str]) -> list[str]:
    """Sorts whole numbers by their values, and before all words."""
    return sorted(
        names, key=lambda name: (not name.isdecimal(), len(name) * name.isdecimal(), name)
    )
