"""Imports TensorFlow in a thread of its own, while a local job reads its input."""

import contextlib
import ctypes
import importlib.util
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from transforms.lazy import import_in_turn

_LEGACY_KERAS = "TF_USE_LEGACY_KERAS"
"""Importing tf.Transform sets this, which would change the caller's `tf.keras`."""

_importing = threading.Lock()


@contextlib.contextmanager
def importing_meanwhile() -> Iterator[None]:
    """Starts the import, which runs beside the block."""
    keras = os.environ.get(_LEGACY_KERAS)
    threading.Thread(target=_import_giving_way).start()
    try:
        yield
    finally:
        if keras is None:
            os.environ.pop(_LEGACY_KERAS, None)


def _import_giving_way() -> None:
    """Imports tf.Transform, and meanwhile hands the GIL on more often.

    By default, each short call into Arrow would wait 5 ms to get the GIL back.
    """
    with _importing:
        interval = sys.getswitchinterval()
        sys.setswitchinterval(2e-4)
        try:
            _load_libraries()
            import_in_turn("tensorflow_transform")
        finally:
            sys.setswitchinterval(interval)


def _load_libraries() -> None:
    """Loads TensorFlow's C++ without the GIL. Python's import would hold the GIL all the while."""
    package = importlib.util.find_spec("tensorflow")
    assert package and package.origin
    for library in Path(package.origin).parent.glob("python/lib_pywrap_tensorflow_common.*"):
        ctypes.CDLL(None).dlopen(os.fsencode(library), sys.getdlopenflags())
