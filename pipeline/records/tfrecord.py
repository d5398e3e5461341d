"""TFRecord's framing: a length, its checksum, the record, and the record's checksum."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import google_crc32c
import pyarrow as pa

from pipeline.errors import DataError
from pipeline.records import protobuf
from transforms import kernels
from transforms.columns import arrays


def frame(records: pa.BinaryArray) -> pa.Buffer:
    """Returns the records framed and joined, ready to be written to a TFRecord file."""
    wire, (data, sizes) = kernels.wire, protobuf.pieces_of(records)
    out = arrays.new_bytes(len(data) + wire.FRAME_BYTES * len(sizes))
    wire.put_frames(data, sizes, wire.CRC32C, out)
    return pa.py_buffer(out)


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
    return data[8:] == _checksum(data[:8])


def _checksum(data: bytes) -> bytes:
    checksum = google_crc32c.value(data)
    return struct.pack("<I", ((checksum >> 15 | checksum << 17) + 0xA282EAD8) & 0xFFFFFFFF)
