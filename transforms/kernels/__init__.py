"""The loops that NumPy cannot express, compiled by Numba. They read and fill NumPy arrays.

A module is imported at its first use, as in `kernels.wire`, so that reading an output loads no
compiler. A kernel calls only those of its own file, since Numba's cache notices no other change.
"""

import importlib
from typing import Any

_MODULES = ("hashes", "moves", "strings", "wire")


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return importlib.import_module(f"{__name__}.{name}")
