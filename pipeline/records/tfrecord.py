"""TFRecord's framing: a length, its checksum, the record, and the record's checksum."""

import functools
import struct
from collections.abc import Iterator
from typing import BinaryIO, TypeVar

import google_crc32c
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.errors import DataError
from pipeline.records.protobuf import headers
from transforms.columns import arrays

_Checksums = TypeVar("_Checksums", int, NDArray[np.int64])


def frame(records: pa.BinaryArray) -> pa.Buffer:
    """Returns the records framed and joined, ready to be written to a TFRecord file."""
    checksums = np.fromiter(map(google_crc32c.value, arrays.each_value(records)), np.int64)
    footers = arrays.rows_as_bytes(_masked(checksums).astype("<u4"))
    prefixes = headers(arrays.lengths_of(records), _header)
    return arrays.joined(pc.binary_join_element_wise(prefixes, records, footers, b""))


def read(file: BinaryIO, path: str, max_bytes: int = 2**31) -> Iterator[bytes]:
    """Yields each record of an open file, or raises a DataError that says where it is damaged."""
    offset = 0

    def take(size: int) -> bytes:
        try:
            return file.read(size)
        except OSError as error:  # Such as a compressed stream that is damaged.
            raise DataError(f"{path} cannot be read on from byte {offset:,}: {error}.") from None

    while header := take(12):
        if not is_header(header):
            fault = "is not a TFRecord file" if offset == 0 else "has a damaged record length"
            raise DataError(f"{path} {fault} at byte {offset:,}.")
        size = int.from_bytes(header[:8], "little")
        if size > max_bytes:
            raise DataError(f"{path} has a record over {max_bytes:,} bytes at byte {offset:,}.")
        record, footer = take(size), take(4)
        if footer != _checksum(record):
            fault = "is cut short in the record" if len(footer) < 4 else "has a damaged record"
            raise DataError(f"{path} {fault} at byte {offset:,}.")
        yield record
        offset += size + 16


def is_header(data: bytes) -> bool:
    """Whether twelve bytes are a record's length followed by the length's checksum."""
    return data == _header(int.from_bytes(data[:8], "little"))


@functools.lru_cache(maxsize=2**12)
def _header(size: int) -> bytes:
    length = struct.pack("<Q", size)
    return length + _checksum(length)


def _checksum(data: bytes) -> bytes:
    return struct.pack("<I", _masked(google_crc32c.value(data)))


def _masked(checksum: _Checksums) -> _Checksums:
    return ((checksum >> 15 | checksum << 17) + 0xA282EAD8) & 0xFFFFFFFF
