"""Collects items into batches of a bounded number of bytes."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")


def batched_by_bytes(
    items: Iterable[_Item], size_of: Callable[[_Item], int], batch_bytes: int
) -> Iterator[list[_Item]]:
    """Yields batches of consecutive items. A batch ends as soon as it reaches `batch_bytes`.

    With a limit of 5, items of the sizes 2, 4, 9 and 1 give [2, 4], [9] and [1].
    """
    batch: list[_Item] = []
    held_bytes = 0
    for item in items:
        batch.append(item)
        held_bytes += size_of(item)
        if held_bytes >= batch_bytes:
            yield batch
            batch, held_bytes = [], 0
    if batch:
        yield batch
