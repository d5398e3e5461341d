"""Reads the side table that some histories are made `from`, as events of their timeline."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa

from pipeline.input import readers
from pipeline.input.readers.base import Cells
from pipeline.input.sources import Source
from pipeline.plan.context import PrepareContext
from pipeline.plan.timelines import Timeline
from pipeline.prepare import keys
from pipeline.prepare.chunk import packed
from pipeline.prepare.joining import side_rows
from pipeline.prepare.reading import value_hashes
from pipeline.prepare.reading.read import Read
from pipeline.prepare.row_counts import RowCounts
from pipeline.prepare.timelines import NO_CHUNK
from pipeline.rows import hashing, row_index
from pipeline.rows.hashing import Hashes
from pipeline.runtime import checked
from transforms.columns import arrays
from transforms.columns.spelling import Column


class KeyedEvents(NamedTuple):
    """Rows in the schema of `timelines.scatter`, and a hash of each row's key."""

    rows: pa.Table
    hashes: Hashes


class ReadEvents(beam.PTransform):
    """Returns the `KeyedEvents` of a timeline's side table, and one `RowCounts`."""

    def __init__(
        self, context: PrepareContext, timeline: Timeline, sources: Sequence[Source]
    ) -> None:
        super().__init__()
        self._context, self._timeline, self._sources = context, timeline, sources

    @beam.typehints.no_annotations
    def expand(self, begin: beam.pvalue.PBegin) -> tuple[beam.PCollection, beam.PCollection]:
        assert self._timeline.table
        options = self._timeline.table.options
        reader = readers.reader_for(options, options.spellings)
        cells = begin | Read(self._context, options, reader, self._sources)
        outputs = cells | checked.FlatMap(parse, self._timeline)
        counts = outputs | checked.OfType(RowCounts) | checked.Combine(RowCounts.merge)
        return outputs | checked.OfType(KeyedEvents), counts


def parse(cells: Cells, timeline: Timeline) -> Iterator[KeyedEvents | RowCounts]:
    """Yields the rows that have a key and a time, and which lists they leave gaps in."""
    assert timeline.table and timeline.table.theirs.time
    time = timeline.table.theirs.time
    raw = pa.table(side_rows.parsed_columns(cells, timeline.table.options.spellings))
    texts = keys.key_texts(timeline.table.theirs.key, raw)
    is_placed = (arrays.lengths_of(texts) > 0) & ~time.is_missing(arrays.flat(raw[time.name]))
    raw, texts = raw.filter(is_placed), texts.filter(is_placed)
    ties, with_gaps = np.zeros(len(raw), np.uint64), set()
    for name, column in sorted(timeline.values.items()):
        cleaned = column.cleaned(raw[name])
        hashes = value_hashes.of_values(cleaned, column.type, Column(), folds_words=False)
        ties = hashing.mix(ties ^ hashes.exact)
        with_gaps |= {name} if column.has_gaps(cleaned).any() else set()
    lists = ((name, entry) for name, entry in timeline.histories.items() if entry.list_items)
    yield RowCounts(lists_with_gaps={name for name, entry in lists if entry.of in with_gaps})

    columns = {"key": texts, "time": raw[time.name]}
    if timeline.values:
        columns["values"] = packed(raw.select(list(timeline.values)))
    index = row_index.build(len(raw), id0=ties)
    columns |= {name: index[name] for name in ("position", "split", "unit", "id0", "id1")}
    columns["chunk"] = pa.repeat(NO_CHUNK, len(raw))
    yield KeyedEvents(pa.table(columns), keys.hashes_of(texts))
