"""Settings for a process that is ours alone. A library call leaves its caller's as they are."""

import ctypes
import gc
import os
import platform

_M_TOP_PAD, _M_MMAP_THRESHOLD = -2, -3


def tune() -> None:
    """Sets up the garbage collector, Keras and the allocator for one short job."""
    # The imports make millions of objects that stay, and each collection would walk them again.
    # The older generations follow soon after, or the cycles of a wide graph's trace would stay.
    gc.set_threshold(500_000, 2, 1)
    # tf.Transform will ask for tf_keras, so TensorFlow need not import Keras 3 first.
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    if platform.libc_ver()[0] == "glibc":
        # Keep freed chunks for the next ones, where glibc would give back their pages each time.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TOP_PAD, 2**26)
