"""Process-wide settings for the command line. A library call does not apply them."""

import ctypes
import gc
import os
import platform
import sys
import traceback
from importlib.abc import MetaPathFinder

_M_TOP_PAD, _M_MMAP_THRESHOLD = -2, -3


_UNUSED_IMPORTS = {
    "scipy": {"numba", "tensorflow", "tf_keras"},
    "h5py": {"tensorflow", "tf_keras"},
    "google.cloud.bigquery": {"apache_beam"},
    "google.cloud.pubsub": {"apache_beam"},
    "pymongo": {"apache_beam"},
}
"""Optional packages, with the libraries that would import them for features that no job uses."""


class _WithoutUnusedImports(MetaPathFinder):
    """Tells those libraries that the packages are not installed, which saves half a second."""

    def find_spec(self, name: str, *_: object) -> None:
        if name not in _UNUSED_IMPORTS:
            return
        callers = (
            frame.f_globals.get("__name__", "")
            for frame, _ in traceback.walk_stack(sys._getframe(1))
        )
        importer = next((caller for caller in callers if not caller.startswith("importlib")), "")
        if importer.partition(".")[0] in _UNUSED_IMPORTS[name]:
            raise ModuleNotFoundError(f"{name} is not imported for {importer}.", name=name)


def tune() -> None:
    """Sets up the imports, the garbage collector, Keras and the allocator for one short job."""
    sys.meta_path.insert(0, _WithoutUnusedImports())
    # The imports make almost a million long-lived objects, which each collection would walk.
    # Later collections come sooner, to free the cycles that tracing a wide graph leaves.
    gc.set_threshold(1_000_000, 2, 1)
    gc.callbacks.append(lambda *_: gc.set_threshold(300_000, 2, 1))
    # A worker's short calls into Arrow would each wait 5 ms for the GIL while a graph is saved.
    sys.setswitchinterval(2e-4)
    # tf.Transform will ask for tf_keras, so TensorFlow need not import Keras 3 first.
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    if platform.libc_ver()[0] == "glibc":
        # Keep freed memory for the next chunks. By default glibc returns the pages each time.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(_M_TOP_PAD, 2**26)

        def give_back(phase: str, details: dict[str, int]) -> None:
            if phase == "stop" and details["generation"] == 2:
                libc.malloc_trim(0)

        # A full collection frees what tracing a wide graph has left, which no chunk will use.
        gc.callbacks.append(give_back)
