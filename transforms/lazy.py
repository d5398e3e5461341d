"""TensorFlow, tf.Transform and tensorflow-text, imported at first use.

An op keeps its options beside its TensorFlow form, and checking a config must not cost the
seconds that these imports take.
"""

import importlib
import threading
from types import ModuleType
from typing import Any

import wrapt

_import_lock = threading.Lock()


def import_in_turn(name: str) -> ModuleType:
    """Imports a library under a lock, since the lazy loader of `tf.keras` is not thread-safe."""
    with _import_lock:
        return importlib.import_module(name)


tf: Any = wrapt.lazy_import("tensorflow")
tft: Any = wrapt.LazyObjectProxy(lambda: import_in_turn("tensorflow_transform"))
tf_text: Any = wrapt.LazyObjectProxy(lambda: import_in_turn("tensorflow_text"))

Tensor = Any
