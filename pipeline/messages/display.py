"""Stored values as people and JSON read them."""

import base64
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from transforms.columns.tensors import Lists, Values


def rows_of(
    features: Mapping[str, Values], count: int, most: int | None = None
) -> list[dict[str, Any]]:
    """Returns the first `count` rows as plain values, with the first `most` items of each list."""
    return [
        {name: plain(_row(values, row), most) for name, values in features.items()}
        for row in range(count)
    ]


def plain(value: Any, most: int | None = None) -> Any:
    """Returns a value that is fit for JSON, with the first `most` items of each list."""
    if isinstance(value, list | np.ndarray):
        return [plain(item, most) for item in value[:most]]
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, float | np.floating):
        number = float(str(value))  # The fewest digits that give the same float32.
        return number if math.isfinite(number) else None if math.isnan(number) else str(number)
    return value.item() if isinstance(value, np.generic) else value


def brief(value: Any, width: int = 60) -> str:
    """Spells a plain value on one line of at most `width` characters."""
    if isinstance(value, list):
        text = f"[{', '.join(brief(item, width) for item in value[: width // 2])}]"
    elif isinstance(value, dict):
        text = f"<{len(base64.b64decode(value['base64'])):,} bytes>"
    elif isinstance(value, str):
        text = repr(value[: width + 1])[1:-1]
    elif value is None:
        text = "nan"
    else:
        text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if len(text) <= width else text[: width - 1] + "…"


def _row(values: Values, row: int) -> Any:
    if not isinstance(values, Lists):
        return values[row]
    return [
        _row(values.items, index) for index in range(values.bounds[row], values.bounds[row + 1])
    ]
