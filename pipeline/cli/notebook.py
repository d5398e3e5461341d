"""What a build shows in a notebook: its progress, and none of TensorFlow's log."""

import contextlib
import logging
import sys
from collections.abc import Iterator

from pipeline.cli.terminal import Terminal, without_native_logs

_LOGGERS = ("tensorflow", "absl", "apache_beam")


@contextlib.contextmanager
def quiet_progress() -> Iterator[None]:
    """Does nothing outside a notebook, where a program's logs are its own business."""
    if "ipykernel" not in sys.modules:
        yield
        return

    def is_error(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.ERROR

    with contextlib.ExitStack() as stack:
        for logger in map(logging.getLogger, _LOGGERS):
            logger.addFilter(is_error)
            stack.callback(logger.removeFilter, is_error)
        stack.enter_context(without_native_logs())
        stack.enter_context(Terminal(quiet=False).progress())
        yield
