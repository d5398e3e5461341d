"""What a build's rows went through before the graph, and a request's must go through too."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from transforms.columns.base import MISSING_INT
from transforms.columns.raw_column import RawColumn
from transforms.features.stored import StoredFeatures
from transforms.lazy import Tensor, tf
from transforms.serving.checks import items, require


@dataclass(frozen=True)
class RequestRules:
    """The rules on a request's columns, by name.

    Attributes:
        longest: How many of its latest items a history keeps.
        required: The columns in which training has no missing value.
        prepared: The columns that a caller must make, and so may forget.
        with_lengths: The lists that may end in a missing item, which padding would hide.
    """

    longest: Mapping[str, int] = field(default_factory=dict)
    required: Collection[str] = ()
    prepared: Collection[str] = ()
    with_lengths: Collection[str] = ()

    def applied(self, values: Tensor, column: RawColumn) -> Tensor:
        """Returns a raw tensor as training would have it, or fails where training has no such."""
        if column.name in self.longest:
            values = values[:, -self.longest[column.name] :]
        if column.name not in self.required:
            return values
        is_missing = column.type.is_missing(column.cleaned_tensor(items(values)))
        message = f"Column {column.name!r} is missing, which it never is in training."
        return require(values, ~is_missing, message)


def without_missing_ints(
    outputs: Mapping[str, Tensor], features: StoredFeatures
) -> dict[str, Tensor]:
    """Returns the graph's outputs, or fails if one holds the smallest int64.

    That stands for a missing value, for which a build rejects the row. Ids never hold it.
    """

    def checked(name: str) -> Tensor:
        feature, values = features[name], outputs[name]
        if feature.dtype != "int64" or feature.raw_type or feature.size:
            return values
        subject = " or ".join(map(repr, feature.columns)) or f"of the feature {name!r}"
        message = f"Column {subject} is missing, for which a build rejects the row."
        return require(values, tf.not_equal(items(values), MISSING_INT), message)

    return {name: checked(name) for name in outputs}
