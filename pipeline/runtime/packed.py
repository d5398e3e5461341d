"""Makes a large immutable value cheap for Beam to copy into every step."""

import dataclasses
import functools
import lzma
import pickle
from typing import Any


class PickledOnce:
    """A base for frozen dataclasses that cache their own pickle.

    Without the cache, pickling a wide table's plan for every step would take seconds.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (type(self), self._pickle)

    @functools.cached_property
    def _pickle(self) -> bytes:
        assert dataclasses.is_dataclass(self)
        values = [getattr(self, field.name) for field in dataclasses.fields(self)]
        return lzma.compress(pickle.dumps(values), preset=1)


@functools.lru_cache(maxsize=8)
def _unpickled(kind: type, compressed: bytes) -> Any:
    value = kind(*pickle.loads(lzma.decompress(compressed)))
    vars(value)["_pickle"] = compressed
    return value
