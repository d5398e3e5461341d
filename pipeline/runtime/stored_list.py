"""A list that workers read from a file, since Dataflow limits a job's graph to 10 MB."""

import functools
import pickle
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from pipeline.runtime import storage

_Item = TypeVar("_Item")


class StoredList(Sequence[_Item]):
    """A list that is pickled as its path. The file is read when an item is first needed."""

    def __init__(self, path: str) -> None:
        self._path = path

    @classmethod
    def of(cls, items: Sequence[_Item], path: str) -> "StoredList[_Item]":
        """Writes the items to `path`, and returns the stored list."""
        storage.write(path, zlib.compress(pickle.dumps(items), 1))
        stored = cls(path)
        stored._items = items
        return stored

    @functools.cached_property
    def _items(self) -> Sequence[_Item]:
        return pickle.loads(zlib.decompress(storage.read(self._path)))

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredList, (self._path,)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __iter__(self) -> Iterator[_Item]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)
