"""What a command shows: results on standard output, and progress on standard error."""

import collections
import contextlib
import logging
import os
import re
import sys
import threading
from collections.abc import Iterator
from typing import IO, Self

import rich.console
import rich.progress

from pipeline.runtime.progress import Listener, listening


def printable(text: str) -> str:
    """Escapes control characters, so that no cell or name can steer the terminal."""
    controls = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
    return re.sub(controls, lambda match: match[0].encode("unicode_escape").decode(), text)


@contextlib.contextmanager
def without_native_logs() -> Iterator[IO[str]]:
    """Discards writes to file descriptor 2. Yields a stream to the real standard error."""
    with os.fdopen(os.dup(2), "w") as stderr:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        try:
            yield stderr
        finally:
            sys.stderr.flush()
            os.dup2(stderr.fileno(), 2)


class Terminal(contextlib.ExitStack):
    """Prints a command's results, remarks and progress.

    When `quiet`, it discards all other writes to standard error, because no setting silences
    TensorFlow's C++ logs.
    """

    def __init__(self, *, quiet: bool) -> None:
        super().__init__()
        self._quiet = quiet
        self._stderr: IO[str] = sys.stderr

    def __enter__(self) -> Self:
        if self._quiet and sys.stderr is sys.__stderr__:
            self._stderr = self.enter_context(without_native_logs())
        return self

    def say(self, text: str = "") -> None:
        """Prints a result."""
        print(printable(text), flush=True)

    def note(self, text: str) -> None:
        """Prints a remark that is no part of the result."""
        print(printable(text), file=self._stderr, flush=True)

    @contextlib.contextmanager
    def progress(self) -> Iterator[None]:
        """Shows the job's progress: as bars on a terminal, and as lines in a log."""
        with self._bars() if self._stderr.isatty() else listening(self._lines()):
            yield

    @contextlib.contextmanager
    def _bars(self) -> Iterator[None]:
        console = rich.console.Console(file=self._stderr)
        bars = rich.progress.Progress(console=console, transient=True, redirect_stderr=False)
        tasks = {"Reading": bars.add_task("Reading", total=None)}
        lock = threading.Lock()

        def show(phase: str, amount: int, total: int) -> None:
            with lock:
                if phase not in tasks:
                    for task in tasks.values():
                        bars.update(task, total=1, completed=1)
                    tasks[phase] = bars.add_task(phase, total=None)
                bars.update(tasks[phase], advance=amount, total=total or None)

        with bars, listening(show):
            yield

    def _lines(self) -> Listener:
        done: collections.Counter[str] = collections.Counter()

        def show(phase: str, amount: int, total: int) -> None:
            before, is_new = done[phase], phase not in done
            done[phase] += amount
            if is_new:
                self.note(f"{phase}...")
            elif total > 2**20 and 4 * done[phase] // total > 4 * before // total:
                self.note(f"{phase}: {min(done[phase] / total, 1):.0%}")

        return show


_LOGGERS = ("tensorflow", "absl", "apache_beam")


@contextlib.contextmanager
def quiet_progress() -> Iterator[None]:
    """In a notebook, hides the libraries' logs and shows progress.

    Elsewhere it does nothing, since a program's logs are its own business.
    """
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
