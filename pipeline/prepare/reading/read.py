"""Reads the input files into cells."""

from collections.abc import Iterable, Iterator, Sequence

import apache_beam as beam

from pipeline.context import Context
from pipeline.formats import readers
from pipeline.formats.readers.base import Block, Cells, Reader
from pipeline.formats.readers.lines import LineReader, Scan
from pipeline.formats.sources import Source
from pipeline.runtime import exactly_once as once
from pipeline.runtime import progress
from pipeline.runtime.scratch import Scratch

_Scanned = tuple[Source, Scan | None]


class Read(beam.PTransform):
    """Yields the `Cells` of all sources. Each file is cut into blocks, which are then spread."""

    def __init__(self, context: Context, sources: Sequence[Source]) -> None:
        super().__init__()
        self._context, self._sources = context, sources

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        context, sources = self._context, self._sources
        reader = readers.reader_for(context.plan.config.input, list(context.plan.columns))
        # The list is in a closure, which Beam compresses. `Create` would store it three times over.
        listing = (
            begin | beam.Impulse() | "List files" >> once.Apply(lambda _: sources) | once.Start()
        )
        if limit := context.plan.config.input.limit:
            return listing | once.FlatMap(first_cells, reader, limit, context.sizes.block_bytes)
        return (
            listing
            | once.FlatMap(ranges, reader, context.sizes.block_bytes)
            | "Spread ranges" >> once.Spread()
            | once.Map(scan, reader)
            | once.ForEachKey(blocks, reader, context.sizes.block_bytes, context.scratch)
            | "Spread blocks" >> once.Spread()
            | once.FlatMap(read, reader, sum(source.size for source in sources))
        )


def first_cells(
    sources: Sequence[Source], reader: Reader, limit: int, size: int
) -> Iterator[Cells]:
    """Yields the first records of each split's files."""
    left = dict.fromkeys((source.split for source in sources), limit)
    for source in sources:
        if not left[source.split]:
            continue
        for cells in reader.cells(source, size):
            first = cells.first(left[source.split])
            yield first
            left[source.split] -= first.count
            if not left[source.split]:
                break


def ranges(
    sources: Sequence[Source], reader: Reader, size: int
) -> Iterator[tuple[Source, range | None]]:
    """Yields each byte range to scan. A file that is read from its start has one range of None."""
    for source in sources:
        if isinstance(reader, LineReader) and reader.seekable(source):
            for start in range(0, source.size, size):
                yield source, range(start, min(start + size, source.size))
        else:
            yield source, None


def scan(task: tuple[Source, range | None], reader: Reader) -> tuple[int, _Scanned]:
    """Finds where the records of one range end, and keys that by the file."""
    source, span = task
    if span and isinstance(reader, LineReader):
        return source.number, (source, reader.scan(source, span.start, span.stop))
    return source.number, (source, None)


def blocks(
    scanned: Iterable[_Scanned], reader: Reader, size: int, scratch: Scratch
) -> Iterator[Block]:
    """Cuts one file into blocks, by its scans if it has any."""
    scanned = list(scanned)
    source, scans = scanned[0][0], [found for _, found in scanned if found]
    if scans and isinstance(reader, LineReader):
        return reader.join(source, scans)
    return reader.blocks(source, size, scratch.put_bytes)


def read(block: Block, reader: Reader, total_bytes: int) -> Iterator[Cells]:
    """Yields the cells of one block."""
    yield from reader.read(block)
    is_range = block.blob.path == block.source.path
    progress.advance("Reading", block.blob.size, total_bytes if is_range else 0)
