"""The loops that NumPy cannot express, compiled by Numba. They read and fill NumPy arrays.

A module is imported at its first use, as in `kernels.wire`, so that reading an output loads no
compiler. A kernel calls only those of its own file, since Numba's cache notices no other change.
"""

from typing import Any

from transforms.lazy import import_in_turn

_MODULES = ("hashes", "moves", "strings", "wire")


def load() -> None:
    """Imports all modules now."""
    for name in _MODULES:
        __getattr__(name)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return import_in_turn(f"{__name__}.{name}")
