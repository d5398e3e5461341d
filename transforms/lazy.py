"""TensorFlow, tf.Transform and tensorflow-text, imported at first use.

An op keeps its options beside its TensorFlow form, and checking a config must not cost the
seconds that these imports take.
"""

import importlib
import threading
from types import ModuleType
from typing import Any

import wrapt

_turn = threading.Lock()


def import_in_turn(name: str) -> ModuleType:
    """Imports a library that reads `tf.keras`, whose loader fails if two threads meet in it."""
    with _turn:
        return importlib.import_module(name)


tf: Any = wrapt.lazy_import("tensorflow")
tft: Any = wrapt.LazyObjectProxy(lambda: import_in_turn("tensorflow_transform"))
tf_text: Any = wrapt.LazyObjectProxy(lambda: import_in_turn("tensorflow_text"))

Tensor = Any
