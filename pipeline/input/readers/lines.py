"""Cuts files of lines into blocks of whole records.

A plain file is cut in parallel. Each byte range is scanned twice, as if it began outside quotes
and as if it began inside, and `join` then follows the true state from the start of the file. A
compressed or re-encoded file can only be read from its start.
"""

import codecs
import contextlib
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import DataError
from pipeline.input.readers import binary
from pipeline.input.readers.base import MAX_RECORD_BYTES, Block, Cells, Reader
from pipeline.input.scanning import doubtful_rows
from pipeline.input.scanning.syntax import Syntax, TextBlock
from pipeline.input.sources import Source
from pipeline.runtime.scratch import Blob
from transforms.columns import arrays
from transforms.columns.arrays import Ints

_TOO_LONG = f"is longer than the limit of {MAX_RECORD_BYTES // 2**20} MiB"
_UNKNOWN_LINE = 2**32


@dataclass(frozen=True)
class Ending:
    """How a byte range ends, for one assumption about whether it begins inside quotes.

    Attributes:
        cut: The file offset after the last record that ends in the range, or None if none does.
        lines: How many of the range's lines come before `cut`.
    """

    quoted: bool
    cut: int | None = None
    lines: int = 0


@dataclass(frozen=True)
class Scan:
    """The lines that start in one byte range, which run from `start` to `stop`.

    `endings[0]` holds if the range begins outside quotes, and `endings[1]` if it begins inside.
    """

    start: int
    stop: int
    lines: int
    endings: tuple[Ending, Ending]


@dataclass(frozen=True)
class LineReader(Reader):
    """A format whose records end at line breaks."""

    @property
    def syntax(self) -> Syntax:
        """The delimiters, quotes and line breaks of the format."""
        return Syntax()

    def header(self, source: Source) -> Any:
        """Returns what every block of the source needs to know of its first lines."""
        return None

    def seekable(self, source: Source) -> bool:
        """Whether the source can be cut by byte ranges, and so in parallel."""
        return not source.is_packed and self.options.encoding == "utf-8"

    def blocks(self, source: Source, size: int, put: Callable[[bytes], Blob]) -> Iterator[Block]:
        header = self.header(source)
        for line, data in self.stream(source, size):
            yield Block(source, line, put(data), header)

    def sample_blocks(self, source: Source, count: int, size: int, reach: int) -> Iterator[Cells]:
        if source.size < 2 * size or not self.seekable(source):
            yield from super().sample_blocks(source, count, size, reach)
            return
        yield from itertools.islice(self.cells(source, size), 1)
        header = self.header(source)
        for start in np.linspace(0, source.size - size, min(count, source.size // size))[1:]:
            with source.open() as file:
                file.seek(int(start))
                data = file.read(size)
            data = self._whole_records(data, is_last=start + size >= source.size)
            # The job will raise the same error with the line's number, which is unknown here.
            with contextlib.suppress(DataError):
                yield from self.cells_of(Block(source, _UNKNOWN_LINE, Blob(data=data), header))

    def stream(
        self, source: Source, size: int, *, growing: bool = False
    ) -> Iterator[tuple[int, bytes]]:
        """Yields blocks of whole records in UTF-8, each after the number of its first line.

        Args:
            growing: Whether to double `size` after each read, for a caller that needs few records.
        """
        line, rest = 1, b""

        def sizes() -> Iterator[int]:
            for step in itertools.count():
                wanted = size * 2**step if growing else size
                yield min(max(wanted, len(rest)), MAX_RECORD_BYTES)  # `rest` is scanned each time.

        pieces = self.decoded(source, sizes())
        following = next(pieces, None)
        while following is not None:
            rest += following
            # A last line with no line break stays in the block of the lines before it.
            is_cut_short = not rest.endswith(b"\n")
            if is_cut_short and (following := next(pieces, None)) is None:
                break
            # A final carriage return may be the first half of a line break.
            text_block = TextBlock(rest.removesuffix(b"\r"), self.syntax)
            ends = text_block.record_ends()
            if len(ends):
                cut = text_block.line_ends[ends[-1]]
                yield line, rest[:cut]
                line, rest = line + int(ends[-1]) + 1, rest[cut:]
            elif len(rest) > MAX_RECORD_BYTES:
                raise _unended_record_error(source, line, quoted=bool(len(text_block.line_ends)))
            following = following if is_cut_short else next(pieces, None)
        text_block = TextBlock(rest, self.syntax)
        if text_block.ends_quoted():
            line += int(text_block.record_ends().max(initial=-1)) + 1
            raise _unended_record_error(source, line, quoted=True)
        if rest:
            yield line, rest

    def scan(self, source: Source, start: int, stop: int) -> Scan:
        """Finds where records end among the lines that start in a byte range."""
        with source.open() as file:
            start = self._next_line(file, start) if start else after_byte_order_mark(file)
            stop = max(start, self._next_line(file, stop)) if start < stop else start
            file.seek(start)
            text_block = TextBlock(file.read(stop - start), self.syntax)

        def ending(inside: bool) -> Ending:
            quoted = text_block.ends_quoted(inside=inside)
            ends = text_block.record_ends(inside=inside)
            if not len(ends):
                return Ending(quoted)
            return Ending(quoted, start + int(text_block.line_ends[ends[-1]]), int(ends[-1]) + 1)

        stop = start + len(text_block.data)
        return Scan(start, stop, len(text_block.line_ends), (ending(False), ending(True)))

    def join(self, source: Source, scans: Iterable[Scan]) -> Iterator[Block]:
        """Cuts a source into blocks, given the scans of all its ranges."""
        scans = sorted(scans, key=lambda scan: (scan.start, scan.stop))
        header, offset, line = self.header(source), scans[0].start, 1
        lines_seen, quoted, covered_to = 0, False, offset
        for scan in scans:
            if scan.start != covered_to:
                raise _coverage_error(source, covered_to)
            covered_to = scan.stop
            ending = scan.endings[quoted]
            is_whole_end = scan.stop == source.size and not ending.quoted
            cut = source.size if is_whole_end and ending.cut else ending.cut
            if cut is not None:
                yield Block(source, line, Blob(source.path, offset, cut - offset), header)
                offset, line = cut, lines_seen + ending.lines + 1
            lines_seen, quoted = lines_seen + scan.lines, ending.quoted
            if scan.stop - offset > MAX_RECORD_BYTES:
                raise _unended_record_error(source, line, quoted=quoted)
        if covered_to != source.size or scans[0].start > len(codecs.BOM_UTF8):
            raise _coverage_error(source, covered_to)
        if quoted:
            raise _unended_record_error(source, line, quoted=True)
        if offset < source.size:
            yield Block(source, line, Blob(source.path, offset, source.size - offset), header)

    def records(
        self, source: Source, text_block: TextBlock, line: int
    ) -> tuple[pa.StringArray, Ints]:
        """Returns the records, with their line breaks, and the line on which each starts."""
        ends = text_block.record_ends()
        offsets, lines = np.append(0, text_block.line_ends[ends]), line + np.append(0, ends + 1)
        if offsets[-1] < len(text_block.data):
            offsets = np.append(offsets, len(text_block.data))
        too_long = np.diff(offsets) > MAX_RECORD_BYTES
        if too_long.any():
            raise _unended_record_error(source, int(lines[too_long.argmax()]), quoted=False)
        if line == 1 and b"\0" in text_block.data:
            binary.refuse_if_binary(source)
        try:
            if text_block.codes.max(initial=0) >= 0x80:
                text_block.data.decode()
        except UnicodeDecodeError as error:
            line += int(np.searchsorted(text_block.line_ends, error.start, side="right"))
            raise self.undecodable(source, line) from None
        return arrays.cut(text_block.data, offsets).view(pa.string()), lines[: len(offsets) - 1]

    def decoded(self, source: Source, sizes: Iterator[int]) -> Iterator[bytes]:
        """Yields the source's text in UTF-8, in pieces of about the given sizes."""
        with source.open() as file:
            if self.options.encoding == "utf-8":
                yield file.read(max(next(sizes), 3)).removeprefix(codecs.BOM_UTF8)
                yield from iter(lambda: file.read(next(sizes)), b"")
                return
            text = io.TextIOWrapper(file, self.options.encoding, newline="")
            try:
                yield text.read(next(sizes)).removeprefix("\ufeff").encode()
                yield from iter(lambda: text.read(next(sizes)).encode(), b"")
            except UnicodeError:
                raise self.undecodable(source) from None

    def _whole_records(self, data: bytes, *, is_last: bool) -> bytes:
        """Drops the partial records at both ends of bytes from the middle of a file.

        The bytes may begin inside quotes. The first closing quote ends that doubt, so the result
        starts at the first line break that ends a record in both cases.
        """
        text_block = TextBlock(data, self.syntax)
        ends = text_block.record_ends()
        certain = np.intersect1d(ends, text_block.record_ends(inside=True))
        if not len(ends):
            return b""
        start = text_block.line_ends[certain[0] if len(certain) else ends[0]]
        return data[start:] if is_last else data[start : text_block.line_ends[ends[-1]]]

    def _next_line(self, file: BinaryIO, offset: int) -> int:
        """Returns where the first line at or after `offset` starts.

        The search gives up after `MAX_RECORD_BYTES`, and returns the offset that it has reached.
        """
        pattern = re.compile(rb"\n|\r(?=[^\n])" if self.syntax.lone_returns else rb"\n")
        for size in 2**12, 2**20, MAX_RECORD_BYTES + 2:
            file.seek(offset - 1)
            data = file.read(size)
            if line_break := pattern.search(data):
                return offset - 1 + line_break.end()
            if len(data) < size:
                break
        return offset - 1 + len(data)


def without_line_ends(records: pa.StringArray) -> pa.StringArray:
    """Returns the text of each line. A pretrained tokenizer would have ids for the line break."""
    return pc.ascii_rtrim(records, "\r\n")


def after_byte_order_mark(file: BinaryIO) -> int:
    """Returns the offset at which the text of a newly opened file starts."""
    return 3 if file.read(3) == codecs.BOM_UTF8 else 0


def _coverage_error(source: Source, offset: int) -> DataError:
    return DataError(
        f"The ranges of {source.path} do not cover it exactly once, near byte {offset:,}, so"
        " nothing was published. Run again."
    )


def _unended_record_error(source: Source, line: int, *, quoted: bool) -> DataError:
    if quoted:
        return doubtful_rows.stray_quote(source.path, line, "is never closed")
    return DataError(f"{source.path}, line {line}: the record {_TOO_LONG}. Is this a text file?")
