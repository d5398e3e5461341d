"""Saves a `preprocessing_fn` without analyzers as the folders of a `tft.TFTransformOutput`."""

import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from transforms.column_types.raw_column import RawColumn
from transforms.lazy import Tensor

PreprocessingFn = Callable[[Mapping[str, Tensor]], Mapping[str, Tensor]]

_tracing = threading.Lock()
"""tf.Transform keeps the state of a trace in globals, and a program may run two jobs at once."""


def trace(function: PreprocessingFn, columns: Sequence[RawColumn], folder: Path) -> None:
    """Writes `transform_fn/` and `transformed_metadata/` into a local folder."""
    # Not an exported name, though TFX calls it too. The requirements pin the minor version for it.
    from tensorflow_transform.impl_helper import analyze_in_place

    inputs = {column.name: column.spec for column in columns}
    with _tracing:
        analyze_in_place(function, False, None, inputs, str(folder))
