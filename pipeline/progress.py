"""Progress reports from stages to whoever listens in the same process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Listener = Callable[[str, int, int], None]

_listeners: list[Listener] = []


def advance(phase: str, amount: int, total: int) -> None:
    """Reports that `amount` more of a phase is done. A `total` of 0 means that it is unknown."""
    for listener in tuple(_listeners):
        listener(phase, amount, total)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)
