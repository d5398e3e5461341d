"""Refuses to run TensorFlow in a process that was forked after TensorFlow had started."""

import functools
import os

from pipeline.errors import ConfigError


def check_runtime() -> None:
    """Raises a ConfigError where TensorFlow would hang. Call it before TensorFlow runs an op."""
    if _first_process() != os.getpid():
        raise ConfigError(
            "This process was forked from one that had run TensorFlow, whose threads do not survive"
            ' a fork. Give the DataLoader `multiprocessing_context="spawn"`.'
        )


@functools.cache
def _first_process() -> int:
    return os.getpid()
