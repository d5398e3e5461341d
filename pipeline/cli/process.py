"""Process-wide settings for the command line. A library call does not apply them."""

import ctypes
import gc
import os
import platform

_M_TOP_PAD, _M_MMAP_THRESHOLD = -2, -3


def tune() -> None:
    """Sets up the garbage collector, Keras and the allocator for one short job."""
    # The imports make millions of long-lived objects, and each collection would walk them again.
    # Older generations are collected soon after, to free the cycles left by tracing a wide graph.
    gc.set_threshold(500_000, 2, 1)
    # tf.Transform will ask for tf_keras, so TensorFlow need not import Keras 3 first.
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    if platform.libc_ver()[0] == "glibc":
        # Keep freed memory for the next chunks. By default glibc returns the pages each time.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**25)
        mallopt(_M_TOP_PAD, 2**26)
