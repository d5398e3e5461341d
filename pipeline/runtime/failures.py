"""Turns what runners and stores raise into errors that a user can read."""

import contextlib
import logging
import re
from collections.abc import Iterator

from apache_beam.io.filesystem import BeamIOError

from pipeline import errors


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    """Raises a worker's or the storage's failure as the few lines that a user needs."""
    logger = logging.getLogger("apache_beam")
    level = logger.level
    if not logging.getLogger().isEnabledFor(logging.INFO):
        logger.setLevel(logging.CRITICAL)  # Beam logs each failure, with its traceback, twice.
    try:
        yield
    except Exception as error:
        if plain := _plain(error):
            raise plain from error
        raise
    finally:
        logger.setLevel(level)


def _plain(error: Exception) -> errors.Error | None:
    """Returns the error to show a user, or None if the failure is of no known kind.

    Runners hand a worker's exception back as text, with the step's name added.
    """
    text = f"{type(error).__name__}: {error}"
    pattern = (
        r"\b(DataError|ConfigError|OSError|PermissionError|FileNotFoundError|BeamIOError)"
        r": (.*?) \[while running"
    )
    if matches := re.findall(pattern, text, re.DOTALL):
        kind, message = matches[-1]
    elif isinstance(error, OSError | BeamIOError):
        kind, message = "OSError", str(error)
    else:
        return None
    if kind in ("DataError", "ConfigError"):
        return getattr(errors, kind)(message)
    return errors.DataError(f"The storage failed: {message.splitlines()[0][:500]}")
