"""Progress reports: to whoever listens in the same process, and to the runner's console."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Listener = Callable[[str, int, int], None]

_listeners: list[Listener] = []


def advance(phase: str, amount: int, total: int) -> None:
    """Reports that `amount` more of a phase is done. A `total` of 0 stands for unknown."""
    for listener in tuple(_listeners):
        listener(phase, amount, total)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Passes the arguments of each `advance` to a listener, until the block ends."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def count_rows(**rows_by_fate: int) -> None:
    """Adds to Beam's row counters. A retried step counts twice, so no result depends on them."""
    from apache_beam.metrics import Metrics  # The command line listens before it imports Beam.

    for fate, rows in rows_by_fate.items():
        Metrics.counter("recordmill", f"rows_{fate}").inc(rows)
