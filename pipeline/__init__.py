"""Recordmill: raw CSV or text in, split and sharded TFRecords with a tf.Transform graph out.

The names in `__all__` are the whole public API. Beam and TensorFlow are imported at first use.
"""

from typing import TYPE_CHECKING

import lazy_loader

from pipeline.errors import ConfigError, DataError, Error

if TYPE_CHECKING:
    from pipeline.api import Preprocess, build
    from pipeline.dataset_api import Dataset

__version__ = "0.2.0"
__all__ = ["ConfigError", "DataError", "Dataset", "Error", "Preprocess", "build"]

__getattr__ = lazy_loader.attach(
    __name__, submod_attrs={"dataset_api": ["Dataset"], "api": ["Preprocess", "build"]}
)[0]
