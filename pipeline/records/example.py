"""`tf.train.Example`, with the bytes that protobuf's deterministic serializer gives.

An Example is five nested length-delimited fields around each feature's values. All those headers
follow from the size of the values, so a record is a header and a payload for each feature, and
Arrow joins the pieces of all rows in one call. That join is slow for pieces of a few bytes, so
features that are single numbers are written straight to their places.
"""

import functools
import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.records.base import Encoding, spec
from pipeline.records.padded import Padded, concatenated
from pipeline.records.protobuf import (
    MAX_VARINT_BYTES,
    as_field,
    field_header,
    headers,
    padded_varints,
    varints,
)
from transforms.columns import arrays
from transforms.columns.tensors import Lists, Values, in_shape
from transforms.features.stored import StoredFeatures
from transforms.lazy import Tensor, tf

_BYTES_LIST, _FLOAT_LIST, _INT64_LIST = 1, 2, 3
_SHORT_NAME_BYTES = 100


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
    pieces = []
    for is_number, names in itertools.groupby(
        sorted(features), lambda name: _is_single_number(name, features[name])
    ):
        if is_number:
            pieces.append(_number_entries({name: features[name] for name in names}))
            continue
        for name in names:
            kind, payloads = _payloads(features[name])
            entry = functools.partial(_entry_header, name, kind)
            pieces += [headers(arrays.lengths_of(payloads), entry), payloads]
    return as_field(pc.binary_join_element_wise(*pieces, b"") if len(pieces) > 1 else pieces[0])


def feature_messages(values: Values) -> pa.BinaryArray:
    """Returns a `tf.train.Feature` for each row."""
    if not len(values):
        return pa.array([], pa.binary())
    kind, payloads = _payloads(values)
    prefixes = headers(arrays.lengths_of(payloads), functools.partial(_feature_header, kind))
    return pc.binary_join_element_wise(prefixes, payloads, b"")


def _is_single_number(name: str, values: Values) -> bool:
    """Whether a feature has one number in each row, and a short name.

    After a long name, the size of the header would depend on the size of the number.
    """
    is_number = not isinstance(values, Lists) and values.ndim == 1 and values.dtype != object
    return is_number and len(name.encode()) <= _SHORT_NAME_BYTES


def _number_entries(features: Mapping[str, Any]) -> pa.BinaryArray:
    """Returns each row's entries for some features of single numbers, end to end."""
    pieces = []
    for name, values in features.items():
        if values.dtype == np.float32:
            kind, payloads = _FLOAT_LIST, Padded(values[:, None].copy().view(np.uint8))
        else:
            kind, payloads = _INT64_LIST, padded_varints(values)
        header = _headers_by_size(name, kind).take(np.atleast_1d(payloads.sizes - 1), axis=0)
        pieces += [Padded(header), payloads]
    return concatenated(pieces, rows=len(values))


@functools.lru_cache(maxsize=2**14)
def _headers_by_size(name: str, kind: int) -> NDArray[np.uint8]:
    """Returns a matrix with the entry header for each size of an encoded number, from 1 byte up."""
    rows = [_entry_header(name, kind, size + 1) for size in range(MAX_VARINT_BYTES)]
    return np.frombuffer(b"".join(rows), np.uint8).reshape(MAX_VARINT_BYTES, -1)


def _payloads(values: Values) -> tuple[int, pa.BinaryArray]:
    """Returns the kind of list, and the encoded values of each row."""
    items = values.items if isinstance(values, Lists) else values
    if items.dtype == np.float32:
        kind, encoded, step = _FLOAT_LIST, arrays.rows_as_bytes(items), 1
    elif items.dtype == np.int64:
        kind, encoded, step = _INT64_LIST, varints(items.reshape(-1)), math.prod(items.shape[1:])
    else:
        encoded = as_field(pa.array(items.reshape(-1), pa.binary()))
        kind, step = _BYTES_LIST, math.prod(items.shape[1:])
    if isinstance(values, Lists):
        return kind, arrays.regrouped(encoded, values.bounds * step)
    bounds = np.arange(len(items) + 1) * step
    return kind, encoded if step == 1 else arrays.regrouped(encoded, bounds)


@functools.lru_cache(maxsize=2**16)
def _entry_header(name: str, kind: int, size: int) -> bytes:
    """Returns the headers that precede a feature's `size` bytes of values, built inside out."""
    header = _feature_header(kind, size)
    header = field_header(2, len(header) + size) + header
    key = name.encode()
    header = field_header(1, len(key)) + key + header
    return field_header(1, len(header) + size) + header


def _feature_header(kind: int, size: int) -> bytes:
    header = field_header(1, size) if size and kind != _BYTES_LIST else b""  # Numbers are packed.
    return field_header(kind, len(header) + size) + header
