"""The command line: flags in, exit status out. Heavy imports wait until a command runs."""

import atexit
import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType
from typing import NoReturn

from pipeline.cli import process
from pipeline.errors import INTERRUPTED

_SIGNALS = signal.SIGINT, signal.SIGTERM


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Runs a command and ends the process, without the second that TensorFlow takes to unload."""
    for signal_number in _SIGNALS:
        signal.signal(signal_number, _quit)
    process.tune()
    from pipeline.cli import commands

    for signal_number in _SIGNALS:
        signal.signal(signal_number, _interrupt)
    status = commands.execute(sys.argv[1:] if arguments is None else arguments)
    try:
        sys.stdout.flush()
        sys.stderr.flush()
        atexit._run_exitfuncs()  # This is how Beam stops a job server that it has started.
    finally:
        os._exit(status)


def _quit(number: int, _: FrameType | None) -> None:
    """Exits at once on a signal that comes during the imports.

    There is nothing to clean up yet, and an import would show an exception as a traceback.
    """
    print(INTERRUPTED, file=sys.stderr, flush=True)
    os._exit(1)


def _interrupt(number: int, _: FrameType | None) -> None:
    signal.signal(number, signal.SIG_DFL)  # A second signal need not wait for the cleanup.
    raise KeyboardInterrupt
