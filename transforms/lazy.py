"""TensorFlow and tf.Transform, imported at first use.

An op keeps its options beside its TensorFlow form, and checking a config must not cost the
seconds that these imports take.
"""

import importlib
from typing import Any


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # Picklers and test runners probe every global they meet.
            raise AttributeError(attribute)
        return getattr(importlib.import_module(self._name), attribute)


tf: Any = _LazyModule("tensorflow")
tft: Any = _LazyModule("tensorflow_transform")

Tensor = Any
