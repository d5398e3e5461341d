"""Text."""

from typing import Any, ClassVar

import pyarrow as pa

from transforms.columns import arrays
from transforms.columns.base import ColumnType, Constant, Parser
from transforms.lazy import Tensor


class String(ColumnType):
    """UTF-8 in Unicode's form NFC. The empty string stands for a missing value."""

    name = "string"
    parser: ClassVar[Parser] = "text"
    dtype = "string"
    default_op: ClassVar[dict[str, Any]] = {"op": "vocabulary", "top_k": 10_000}

    def constant(self, given: Constant, zone: str | None = None) -> Constant:
        return str(given)

    def missing(self, values: pa.Array) -> arrays.Mask:
        return arrays.lengths_of(values) == 0

    def categories(self, values: pa.Array) -> pa.StringArray:
        return values

    def as_text(self, raw: Tensor) -> Tensor:
        return raw
