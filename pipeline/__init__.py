"""Recordmill: raw CSV or text in, split and sharded TFRecords with a tf.Transform graph out.

The names in `__all__` are the whole public API. Each imports Beam or TensorFlow at its first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from pipeline.errors import ConfigError, DataError, Error

if TYPE_CHECKING:
    from pipeline.dataset import Dataset
    from pipeline.library import Preprocess, build

__version__ = "0.1.0"
__all__ = ["ConfigError", "DataError", "Dataset", "Error", "Preprocess", "build"]

_HOMES = {"Dataset": "dataset", "Preprocess": "library", "build": "library"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    return getattr(importlib.import_module(f"pipeline.{_HOMES[name]}"), name)
