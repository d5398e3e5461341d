"""The op that replaces a category by the mean of the label among its rows."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pydantic

from transforms.columns.arrays import Ints
from transforms.fitting import FitError, FittedValues, Fitting
from transforms.lazy import Tensor, tf
from transforms.ops.base import CATEGORIES, RowContext
from transforms.ops.categories import by_key
from transforms.ops.categories.vocabulary import FIRST_ID
from transforms.ops.interfaces import Supervised
from transforms.options import suggest
from transforms.summaries.base import TrainValues
from transforms.summaries.by_key import Floats, MomentArrays, MomentsByKey

MAX_CLASSES, MAX_FOLDS = 100, 20


class TargetMean(Supervised):
    """Encodes a category as scikit-learn's `TargetEncoder` does.

    A row of train gets the mean over the other folds, and any other row that over all of train. The
    fitted table has a row for each category, which holds the latter and then each of the former.
    With more than two classes, each of those means is a vector: the share of each class.

    Attributes:
        label: Which label to average, if there are several.
        smoothing: How many rows of the overall mean are mixed into each category's. `auto`
            estimates that from the category's variance.
        folds: Into how many folds train is divided for its out-of-fold values.
    """

    takes = (*CATEGORIES, "ids")
    gives = "float"
    on_lists = "never"

    label: str | None = None
    smoothing: Literal["auto"] | pydantic.NonNegativeFloat = "auto"
    folds: int = pydantic.Field(5, ge=2, le=MAX_FOLDS)

    def chosen_label(self, labels: Sequence[str]) -> str:
        if not labels:
            raise ValueError(f"{self.op} averages the label, so the config needs a `label`")
        if self.label is None and len(labels) > 1:
            raise ValueError(f"there are several labels, so give {self.op} one as `label`")
        if self.label is not None and self.label not in labels:
            raise ValueError(f"{self.label!r} is no label. {suggest(self.label, labels)}")
        return self.label or labels[0]

    @property
    def summary(self) -> MomentsByKey:
        return MomentsByKey(self.labels_by_category)

    def labels_by_category(self, train: TrainValues) -> tuple[pa.Array, Ints, Floats]:
        """Returns each value's key, part and number for `MomentsByKey`.

        A part is a fold, or, for a label of ids, one class within a fold.
        """
        assert train.labels is not None and train.fold_draws is not None
        folds = train.fold_draws % self.folds
        if train.labels.dtype == np.int64:
            return train.encoded, train.labels * self.folds + folds, np.ones(len(folds))
        return train.encoded, folds, train.labels

    def fit(self, fitting: Fitting) -> dict[str, Any]:
        summary = fitting.summary.sort_by([("key", "ascending"), ("part", "ascending")])
        keys, rows = by_key.numbered(summary["key"])
        classes, folds = np.divmod(summary["part"].to_numpy(), self.folds)
        moments, encoded_classes = MomentArrays.of(summary), self._encoded_classes(fitting)
        shape = (FIRST_ID + len(keys), 1 + self.folds, len(encoded_classes))
        by_key.check_size(fitting, len(keys), shape[1] * shape[2])

        is_one_fold = len(np.unique(folds)) < 2
        if is_one_fold:
            fitting.notice(
                "one_fold",
                "has all of train in one fold, so its records hold the label's overall mean. Rows"
                " of one split key or group share a fold.",
            )
        table = np.empty(shape, np.float32)
        for position, class_id in enumerate(encoded_classes):
            labels = moments
            if class_id is not None:
                labels = MomentArrays(moments.count, (classes == class_id) * 1.0, moments.squares)
            table[:, 0, position] = self._means(labels, rows, len(table))
            for fold in range(self.folds):
                other_folds = folds != fold
                table[:, 1 + fold, position] = self._means(
                    labels[other_folds], rows[other_folds], len(table)
                )
            if is_one_fold:
                table[:, 1:, position] = labels.overall().mean
        if len(encoded_classes) == 1:
            table = table[..., 0]
        return by_key.store(fitting, keys, table)

    def outputs(self, values: Tensor, rows: RowContext, fitted: FittedValues) -> list[Tensor]:
        table = by_key.table_of(fitted)
        if rows.fold_draws is None:
            return [by_key.look_up(table[:, 0], values, fitted)]
        by_fold = by_key.look_up(table[:, 1:], values, fitted)
        return [tf.gather(by_fold, rows.fold_draws % self.folds, batch_dims=1)]

    def _encoded_classes(self, fitting: Fitting) -> Sequence[int | None]:
        """Returns the ids of the classes whose share is stored, or [None] for a numeric label."""
        size = fitting.label.get("size")
        if size is None:
            return [None]
        if size > MAX_CLASSES:
            raise FitError(
                f"Feature {fitting.name!r} would have a mean for each of the label's {size:,}"
                f" classes, and {self.op} allows {MAX_CLASSES}."
            )
        if size > 2 and not fitting.is_last:
            raise FitError(
                f"Feature {fitting.name!r} has a mean for each of the label's {size} classes, and"
                " no op can follow such a vector."
            )
        return range(size) if size > 2 else [1]

    def _means(self, labels: MomentArrays, rows: Ints, size: int) -> Floats:
        """Returns the smoothed mean for each row of the table."""
        per_key, overall = labels.pooled(rows, size), labels.overall()
        if self.smoothing == "auto":
            data_weight, prior_weight = overall.variance * per_key.count, per_key.variance
        else:
            data_weight, prior_weight = per_key.count, np.full(size, self.smoothing)
        trust = np.divide(
            data_weight, data_weight + prior_weight, out=np.zeros(size), where=data_weight > 0
        )
        return trust * per_key.mean + (1 - trust) * overall.mean
