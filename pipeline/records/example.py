"""`tf.train.Example`, with the bytes that protobuf's deterministic serializer gives."""

import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from pipeline.records import protobuf
from pipeline.records.base import Encoding, spec
from transforms import kernels
from transforms.columns import arrays
from transforms.columns.tensors import Lists, Values, in_shape
from transforms.features.stored import StoredFeatures
from transforms.lazy import Tensor, tf

_Keys = tuple[NDArray[np.uint64], arrays.Ints]
"""The `keys` of `wire.Columns`, and the bytes of each."""


class Example(Encoding):
    """A flat list of values for each feature."""

    is_plain_example = True

    def encode(self, values: Mapping[str, Values], features: StoredFeatures) -> pa.BinaryArray:
        return examples(values)

    def parse(self, records: Tensor, features: StoredFeatures) -> dict[str, Tensor]:
        specs = {name: spec(feature) for name, feature in features.items()}
        parsed = tf.io.parse_example(records, specs)
        return {name: in_shape(parsed[name], feature.shape) for name, feature in features.items()}


def examples(features: Mapping[str, Values]) -> pa.BinaryArray:
    """Returns an Example for each row of the features, which must not be empty."""
    names = tuple(sorted(features))
    return _encoded([features[name] for name in names], _keys(names))


def feature_fields(values: Values) -> pa.BinaryArray:
    """Returns each row's `tf.train.Feature`, as a field of a `FeatureList`."""
    return _encoded([values], (np.zeros((1, 1), np.uint64), np.zeros(1, np.int64)))


@functools.lru_cache(maxsize=8)
def _keys(names: tuple[str, ...]) -> _Keys:
    fields = protobuf.as_field(pa.array(map(str.encode, names), pa.binary()))
    sizes = arrays.lengths_of(fields).astype(np.int64)
    padded = np.array(fields.to_pylist(), f"S{8 * math.ceil(sizes.max() / 8)}")
    return padded.view(np.uint64).reshape(len(names), -1), sizes


def _encoded(features: Sequence[Values], keys: _Keys) -> pa.BinaryArray:
    wire = kernels.wire
    types = {"ints": np.int64, "encoded": np.uint8, "bounds": np.int64}
    stores: dict[str, list[np.ndarray]] = {name: [np.zeros(0, types[name])] for name in types}
    layouts, ends = [], dict.fromkeys(types, 0)

    def store(name: str, part: np.ndarray) -> int:
        """Appends to one of the three arrays, and returns where the part starts."""
        stores[name].append(part)
        ends[name] += len(part)
        return ends[name] - len(part)

    for values, key_size in zip(features, keys[1].tolist(), strict=True):
        kind, items, rows = _flattened(values)
        start = store("ints" if kind == wire.INT64_LIST else "encoded", items)
        width, bounds_start = (rows, 0) if isinstance(rows, int) else (-1, store("bounds", rows))
        layouts.append((kind, start, width, bounds_start, key_size))
    columns = wire.Columns(
        *(np.concatenate(parts) for parts in stores.values()),
        np.array(layouts, np.int64),
        keys[0],
    )
    wire.measure_features(columns, sizes := np.empty(len(features[0]), np.int64))
    return protobuf.fields(sizes, functools.partial(wire.put_features, columns, sizes))


def _flattened(values: Values) -> tuple[int, np.ndarray, int | arrays.Ints]:
    """Returns the kind of list, all its ints or bytes, and the rows' width or bounds in those."""
    wire, items = kernels.wire, values.items if isinstance(values, Lists) else values
    step, flat = math.prod(items.shape[1:]), np.ascontiguousarray(items).reshape(-1)
    if items.dtype == object:
        data, sizes = protobuf.pieces_of(protobuf.as_field(pa.array(flat, pa.binary())))
        rows = values.bounds if isinstance(values, Lists) else np.arange(len(items) + 1)
        return wire.BYTES_LIST, data, arrays.bounds_of(sizes)[rows * step]
    kind = wire.INT64_LIST
    if items.dtype == np.float32:
        kind, flat, step = wire.FLOAT_LIST, flat.view(np.uint8), step * items.itemsize
    return kind, flat, values.bounds * step if isinstance(values, Lists) else step
