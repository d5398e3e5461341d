"""Pickles that hold only data, and so are safe to open from a folder that others can write to."""

import collections
import dataclasses
import io
import pickle
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pydantic

_OUR_PACKAGES = ("pipeline", "transforms")


def dumps(value: object, reference: Callable[[Any], int | None] = lambda _: None) -> bytes:
    """Pickles a value. If `reference` gives an object a number, only the number is stored."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, item: Any) -> object:
            number = reference(item)
            return _as_bytes(item) if number is None else number

    Pickler(file := io.BytesIO(), protocol=5).dump(value)
    return file.getvalue()


def loads(data: bytes, referenced: Callable[[int], Any] | None = None) -> Any:
    """Undoes `dumps`. Builds only containers, arrays, and Recordmill's dataclasses and models."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: Any) -> Any:
            return referenced(key) if referenced and isinstance(key, int) else _of_bytes(*key)

        def find_class(self, module: str, name: str) -> Any:
            if (module, name) == ("collections", "Counter"):
                return collections.Counter
            kind = getattr(sys.modules.get(module), name, None)
            if not _is_our_data_class(kind):
                raise pickle.UnpicklingError(f"{module}.{name} is not plain data")
            return kind

    return Unpickler(io.BytesIO(data)).load()


def _is_our_data_class(kind: Any) -> bool:
    is_ours = isinstance(kind, type) and kind.__module__.split(".")[0] in _OUR_PACKAGES
    return is_ours and (dataclasses.is_dataclass(kind) or issubclass(kind, pydantic.BaseModel))


def _as_bytes(value: Any) -> tuple[str, bytes] | None:
    file = io.BytesIO()
    if isinstance(value, np.ndarray | np.generic):
        np.save(file, value, allow_pickle=False)
        return "numpy", file.getvalue()
    if isinstance(value, pa.Table | pa.Array):
        table = value if isinstance(value, pa.Table) else pa.table({"": value})
        with pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)
        return "table" if table is value else "array", file.getvalue()
    return None


def _of_bytes(kind: str, data: bytes) -> Any:
    if kind == "numpy":
        return np.load(io.BytesIO(data))[()]
    table = pa.ipc.open_stream(data).read_all()
    return table if kind == "table" else table.column(0).combine_chunks()
