"""Reads the input files into cells."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam

from pipeline.config.input import Input
from pipeline.config.splits.base import PAST
from pipeline.config.tables import Table
from pipeline.errors import DataError
from pipeline.input import layouts
from pipeline.input.readers.base import Block, Cells, Reader
from pipeline.input.readers.lines import LineReader, Scan
from pipeline.input.sources import PackedFiles, Source, find
from pipeline.plan.context import PrepareContext
from pipeline.prepare.reading import small_files
from pipeline.prepare.reading.files import file_columns
from pipeline.runtime import checked, progress
from pipeline.runtime.runners import Runner
from pipeline.runtime.scratch import Scratch

_Scanned = tuple[Source, Scan | None]


class Read(beam.PTransform):
    """Yields the `Cells` of all sources. Each file is cut into blocks, which are then spread.

    Args:
        options: The config of the input, or of a side table.
    """

    def __init__(
        self, context: PrepareContext, options: Input, reader: Reader, sources: Sequence[Source]
    ) -> None:
        super().__init__()
        self._context, self._options = context, options
        self._reader, self._sources = reader, sources

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        context, options = self._context, self._options
        reader, sources = self._reader, self._sources
        limit, size = options.limit, context.sizes.block_bytes
        runner = Runner.of(begin.pipeline)
        relist, sources = runner.makes_classic_template, runner.stored(sources, context.scratch)
        # Progress counts the bytes of the main input, and not those of side tables or of the past.
        is_main = not isinstance(options, Table) and sources[0].split != PAST
        total_bytes = sum(source.size for source in sources) if is_main else 0

        def list_input(_: bytes) -> Iterable[Any]:
            if relist:
                check_listing(sources, options, context)
            return (
                first_cells(sources, reader, limit, size)
                if limit
                else ranges(packed(sources, context), reader, size)
            )

        listed = begin | checked.Impulse() | checked.Start() | checked.FlatMap(list_input)
        if limit:
            return listed
        return (
            listed
            | "Spread ranges" >> checked.Spread()
            | checked.Map(scan, reader)
            | checked.ForEachKey(blocks, reader, size, context.scratch)
            | "Spread blocks" >> checked.Spread()
            | checked.FlatMap(read, reader, size, total_bytes)
        )


def check_listing(sources: Sequence[Source], options: Input, context: PrepareContext) -> None:
    """Raises if input files were added or removed since a template listed `sources`."""
    listed = {file.path for source in sources for file in source.files}
    matching = find(options, context.destination.output)
    present = {file.path for file in layouts.chosen(options, matching, context.plan.boxes)}
    if listed != present:
        raise DataError(
            f"{min(listed ^ present)} has been added or removed since this template was made. Make"
            " it again, or use a Flex Template, which lists the input for each run."
        )


def first_cells(
    sources: Sequence[Source], reader: Reader, limit: int, size: int
) -> Iterator[Cells]:
    """Yields the first `limit` records of each split's files."""
    remaining = dict.fromkeys((source.split for source in sources), limit)
    for source in sources:
        if not remaining[source.split]:
            continue
        for part in reader.parts(source, size):
            with part.unchanged():
                for cells in reader.cells(part, size):
                    first = cells.first(remaining[source.split])
                    yield first
                    remaining[source.split] -= first.count
                    if not remaining[source.split]:
                        break
            if not remaining[source.split]:
                break


def packed(sources: Sequence[Source], context: PrepareContext) -> Iterable[Source]:
    """Packs small files together, unless a column holds paths, which are relative to each file."""
    if file_columns(context.plan):
        return sources
    return small_files.packed(sources, context.sizes.block_bytes)


def ranges(
    sources: Iterable[Source], reader: Reader, size: int
) -> Iterator[tuple[Source, range | None]]:
    """Yields each byte range to scan. A file that is read from its start has one range of None."""
    for source in sources:
        if isinstance(source, PackedFiles):
            yield source, None
        elif isinstance(reader, LineReader) and reader.seekable(source) and source.size:
            for start in range(0, source.size, size):
                yield source, range(start, min(start + size, source.size))
        else:
            yield from ((part, None) for part in reader.parts(source, size))


def scan(task: tuple[Source, range | None], reader: Reader) -> tuple[int, _Scanned]:
    """Finds where the records of one byte range end, and keys the result by the file's number."""
    source, span = task
    if span and isinstance(reader, LineReader):
        with source.unchanged():
            return source.number, (source, reader.scan(source, span.start, span.stop))
    return source.number, (source, None)


def blocks(
    scanned: Iterable[_Scanned], reader: Reader, size: int, scratch: Scratch
) -> Iterator[Block]:
    """Cuts one file into blocks, by its scans if it has any."""
    scanned = list(scanned)
    source, scans = scanned[0][0], [range_scan for _, range_scan in scanned if range_scan]
    if isinstance(source, PackedFiles):
        yield Block(source)
        return
    with source.unchanged():
        if scans and isinstance(reader, LineReader):
            yield from reader.join(source, scans)
        else:
            yield from reader.blocks(source, size, scratch.put_bytes)


def read(block: Block, reader: Reader, size: int, total_bytes: int) -> Iterator[Cells]:
    """Yields the cells of one block."""
    if isinstance(block.source, PackedFiles):
        yield from small_files.read(block.source, reader, size)
        progress.advance("Reading", sum(file.size for file in block.source.files), total_bytes)
        return
    with block.source.unchanged():
        yield from reader.cells_of(block)
    is_range = block.blob.path == block.source.path
    progress.advance("Reading", block.blob.size, total_bytes if is_range else 0)
