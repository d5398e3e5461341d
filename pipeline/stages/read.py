"""Reads the input files into cells."""

from collections.abc import Iterable, Iterator, Sequence

import apache_beam as beam

from pipeline import progress, readers
from pipeline.readers.base import Block, Cells, Reader
from pipeline.readers.lines import LineReader, Scan
from pipeline.readers.sources import Source
from pipeline.stages.context import Context
from pipeline.stages.exchange import Spread

_Scanned = tuple[Source, Scan | None]


class Read(beam.PTransform):
    """Yields the `Cells` of all sources. Each file is cut into blocks, which are then spread."""

    def __init__(self, context: Context, sources: Sequence[Source]) -> None:
        super().__init__()
        self._context, self._sources = context, sources

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        context, sources = self._context, self._sources
        reader = readers.reader_for(context.plan.config.input, list(context.plan.columns))
        start = begin | beam.Impulse()
        if limit := context.plan.config.input.limit:
            return start | beam.FlatMap(lambda _: first_cells(reader, sources, limit, context))
        # The list is in a closure, which Beam compresses. `Create` would store it three times over.
        return (
            start
            | "List ranges" >> beam.FlatMap(lambda _: enumerate(ranges(reader, sources, context)))
            | "Spread ranges" >> Spread()
            | "Scan" >> beam.Map(scan, reader)
            | "Group by file" >> beam.GroupByKey()
            | beam.Values()
            | "Cut blocks" >> beam.FlatMap(blocks, reader, context)
            | "Spread blocks" >> Spread()
            | "Read blocks" >> beam.FlatMap(read, reader, sum(source.size for source in sources))
        )


def first_cells(
    reader: Reader, sources: Sequence[Source], limit: int, context: Context
) -> Iterator[Cells]:
    """Yields the first records of each split's files."""
    left = dict.fromkeys((source.split for source in sources), limit)
    for source in sources:
        for cells in reader.cells(source, context.sizes.block_bytes) if left[source.split] else ():
            yield (cells := cells.first(left[source.split]))
            left[source.split] -= cells.count
            if not left[source.split]:
                break


def ranges(
    reader: Reader, sources: Sequence[Source], context: Context
) -> Iterator[tuple[Source, range | None]]:
    """Yields each byte range to scan. A file that is read from its start has one range of None."""
    size = context.sizes.block_bytes
    for source in sources:
        if isinstance(reader, LineReader) and reader.seekable(source):
            for start in range(0, source.size, size):
                yield source, range(start, min(start + size, source.size))
        else:
            yield source, None


def scan(task: tuple[Source, range | None], reader: Reader) -> tuple[int, _Scanned]:
    source, span = task
    if span and isinstance(reader, LineReader):
        return source.number, (source, reader.scan(source, span.start, span.stop))
    return source.number, (source, None)


def blocks(
    scanned: Iterable[_Scanned], reader: Reader, context: Context
) -> Iterator[tuple[tuple[int, int], Block]]:
    scanned = list(scanned)
    source, scans = scanned[0][0], [found for _, found in scanned if found]
    if scans and isinstance(reader, LineReader):
        found = reader.join(source, scans)
    else:
        found = reader.blocks(source, context.sizes.block_bytes, context.spool.put_bytes)
    return (((source.number, block.first_line), block) for block in found)


def read(block: Block, reader: Reader, total_bytes: int) -> Iterator[Cells]:
    yield from reader.read(block)
    is_range = block.parcel.path == block.source.path
    progress.advance("Reading", block.parcel.size, total_bytes if is_range else 0)
