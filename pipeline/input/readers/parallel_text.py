"""Line-aligned files, one for each column."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import DataError
from pipeline.input.readers.base import Block, Cells, Reader
from pipeline.input.readers.lines import LineReader, after_byte_order_mark, without_line_ends
from pipeline.input.scanning.syntax import TextBlock
from pipeline.input.sources import Source, aligned
from pipeline.runtime.scratch import Blob
from transforms.columns import arrays
from transforms.columns.spelling import Column


@dataclass(frozen=True)
class ParallelText(Reader):
    """One pass finds where the same line starts in each file. The blocks are then read anywhere."""

    is_prose = True

    def implied(self, names: Sequence[str]) -> dict[str, Column]:
        return dict.fromkeys(names, Column(type="string"))

    def arrange(self, files: Sequence[Source]) -> list[Source]:
        return aligned(files)

    def blocks(self, source: Source, size: int, put: Callable[[bytes], Blob]) -> Iterator[Block]:
        reader, line = LineReader(self.options), 1
        sides = [_Side(reader, file, max(size // len(source.files), 1)) for file in source.files]
        while count := min(side.ready() for side in sides):
            yield Block(source, line, detail=[side.take(count, put) for side in sides])
            line += count
        totals = [line - 1 + side.rest() for side in sides]
        if len(set(totals)) > 1:
            pairs = zip(source.files, totals, strict=True)
            listed = " and ".join(f"{file.path} has {total:,}" for file, total in pairs)
            raise DataError(f"Aligned files must have the same number of lines, but {listed}.")

    def read(self, block: Block) -> Iterator[Cells]:
        reader, columns = LineReader(self.options), {}
        for file, blob in zip(block.source.files, block.detail, strict=True):
            text_block = TextBlock(blob.read(), reader.syntax)
            records, lines = reader.records(file, text_block, block.first_line)
            columns[file.column] = without_line_ends(records)
        filled = [arrays.mask(pc.match_substring_regex(texts, r"\S")) for texts in columns.values()]
        wanted = (sum(filled) > 0) & (lines > self.options.skip_rows)
        yield Cells(block.source, pa.table(columns).filter(wanted), lines[wanted])


class _Side:
    """One of the aligned files, from which any number of lines can be taken."""

    def __init__(self, reader: LineReader, file: Source, size: int) -> None:
        self._syntax, self._file, self._size = reader.syntax, file, size
        self._stream, self._held = reader.stream(file, size), TextBlock(b"", reader.syntax)
        self._offset = None
        if reader.seekable(file):
            with file.open() as stream:
                self._offset = after_byte_order_mark(stream)

    def ready(self) -> int:
        """Buffers about a block of the file, and returns how many lines the buffer holds."""
        data = self._held.data
        while len(data) < self._size and (more := next(self._stream, None)):
            data += more[1]
        self._held = TextBlock(data, self._syntax)
        return len(self._held.line_ends) + (data[-1:] not in (b"", b"\n"))

    def take(self, count: int, put: Callable[[bytes], Blob]) -> Blob:
        data, ends = self._held.data, self._held.line_ends
        cut = int(ends[count - 1]) if count <= len(ends) else len(data)
        self._held = TextBlock(data[cut:], self._syntax)
        if self._offset is None:
            return put(data[:cut])
        self._offset += cut
        return Blob(self._file.path, self._offset - cut, cut)

    def rest(self) -> int:
        """Counts the lines that are left. The count is 0 if all of them are blank."""
        total, filled = 0, False
        while count := self.ready():
            filled |= not self._held.data.isspace()
            total, self._held = total + count, TextBlock(b"", self._syntax)
        return total * filled
