"""Encodes `tf.train.Example`s, with the bytes that protobuf's deterministic serializer gives.

An Example is five nested length-delimited fields around each feature's values. All those headers
follow from the size of the values, so a record is a header and a payload for each feature, and
Arrow joins the pieces of all rows in one call.
"""

import functools
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline import arrays
from pipeline.records.protobuf import field_header, headers, varints

_BYTES_LIST, _FLOAT_LIST, _INT64_LIST = 1, 2, 3


def encode(features: Mapping[str, NDArray[np.generic]]) -> pa.BinaryArray:
    """Returns an Example for each row of the features, of which there must be at least one."""
    pieces = []
    for name in sorted(features):
        kind, payloads = _payloads(features[name])
        entry = functools.partial(_entry_header, name, kind)
        pieces += [headers(arrays.lengths_of(payloads), entry), payloads]
    return _as_field(pc.binary_join_element_wise(*pieces, b""))


def _as_field(values: pa.BinaryArray) -> pa.BinaryArray:
    prefixes = headers(arrays.lengths_of(values), functools.partial(field_header, 1))
    return pc.binary_join_element_wise(prefixes, values, b"")


def _payloads(values: NDArray[np.generic]) -> tuple[int, pa.BinaryArray]:
    """Returns the kind of list, and the encoded values of each row."""
    if values.dtype == np.float32:
        return _FLOAT_LIST, arrays.rows_as_bytes(values)
    if values.dtype == np.int64:
        kind, items = _INT64_LIST, varints(values.reshape(-1).view(np.int64))
    else:
        kind, items = _BYTES_LIST, _as_field(pa.array(values.reshape(-1), pa.binary()))
    if values.ndim > 1:
        items = arrays.cut(arrays.joined(items), arrays.offsets_of(items)[:: values[0].size])
    return kind, items


@functools.lru_cache(maxsize=2**16)
def _entry_header(name: str, kind: int, size: int) -> bytes:
    """Returns all that precedes a feature's `size` bytes of values, from the inside out."""
    header = field_header(1, size) if size and kind != _BYTES_LIST else b""  # Numbers are packed.
    header = field_header(kind, len(header) + size) + header
    header = field_header(2, len(header) + size) + header
    header = field_header(1, len(key := name.encode())) + key + header
    return field_header(1, len(header) + size) + header
