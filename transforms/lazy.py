"""TensorFlow, tf.Transform and tensorflow-text, imported at first use.

An op keeps its options beside its TensorFlow form, and checking a config must not cost the
seconds that these imports take.
"""

import importlib
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

_turn = threading.Lock()


def import_in_turn(name: str) -> ModuleType:
    """Imports a library that reads `tf.keras`, whose loader fails if two threads meet in it."""
    with _turn:
        return importlib.import_module(name)


class _LazyModule:
    def __init__(self, name: str, load: Callable[[str], ModuleType]) -> None:
        self._name, self._load = name, load

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # Picklers and test runners probe every global they meet.
            raise AttributeError(attribute)
        return getattr(self._load(self._name), attribute)


tf: Any = _LazyModule("tensorflow", importlib.import_module)
tft: Any = _LazyModule("tensorflow_transform", import_in_turn)
tf_text: Any = _LazyModule("tensorflow_text", import_in_turn)

Tensor = Any
