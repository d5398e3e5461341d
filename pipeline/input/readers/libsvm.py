"""LIBSVM and SVMlight: `label [qid:N] index:value ... [# comment]` on each line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.input import Input
from pipeline.input.readers.base import SAMPLE_BYTES, Block, Cells, rejects_of
from pipeline.input.readers.lines import LineReader
from pipeline.input.scanning.syntax import Syntax, TextBlock
from pipeline.input.sources import Source
from pipeline.messages.findings import Finding
from transforms.columns import arrays
from transforms.columns.arrays import Ints
from transforms.columns.spelling import Column

_LINE = (
    r"(?si)^\s*(?P<label>[^\s:#]+)(?:\s+qid:(?P<qid>[^\s#]+))?"
    r"(?P<pairs>(?:\s+\d{1,18}:[^\s:#]+)*)\s*(?:#(?P<comment>.*))?$"
)
_MAX_INFERRED_WIDTH = 1000
_DENSE_CELLS = 2**21


@dataclass(frozen=True)
class _Pairs:
    """The `index:value` pairs of some lines, sorted by line and index.

    If a line repeats an index, the last value is kept.
    """

    rows: Ints
    indices: Ints
    values: pa.StringArray
    has_repeats: bool

    @classmethod
    def of(cls, texts: pa.StringArray) -> "_Pairs":
        words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(texts))
        rows, words = pc.list_parent_indices(words).to_numpy(), words.flatten()
        filled = arrays.lengths_of(words) > 0
        halves = pc.split_pattern(words.filter(filled), ":").flatten()
        rows, indices = rows[filled], halves[::2].cast(pa.int64()).to_numpy()
        order = np.lexsort([indices, rows])
        last = order[arrays.runs(rows[order], indices[order])[1:] - 1]
        return cls(rows[last], indices[last], halves.take(2 * last + 1), len(last) < len(order))


@dataclass(frozen=True)
class LibSvm(LineReader):
    """A line becomes the dense vector `features`, or the lists `indices` and `values`.

    The option `width` is the vector's length. A width of 0 chooses the two lists.
    """

    suffixes = (".libsvm", ".svm", ".svmlight")
    start = rb"[-+]?[\d.]+ +(qid:\S+ +)?(\d+:[-+\d.eE]+ +){2}\d+:"
    label = "label"
    notes = ("qid", "comment")

    @property
    def syntax(self) -> Syntax:
        return Syntax(lone_returns=True)

    def sniff(self, source: Source, named: Sequence[str]) -> Input:
        records, _ = self._filled(source, *next(self.stream(source, SAMPLE_BYTES), (1, b"")))
        return _fitting(self.options, _indices_in(records), is_dense="indices" not in named)

    def widened(self, configured: Input, unexpected_records: Sequence[str]) -> Input:
        first, width = self.options.first_index or 0, self.options.width
        if not (unexpected_records and width):
            return self.options
        indices = np.append(_indices_in(pa.array(unexpected_records)), [first, first + width - 1])
        fitting = _fitting(configured, indices, is_dense=True)
        return self.options.changed(width=fitting.width, first_index=fitting.first_index)

    def implied(self, names: Sequence[str]) -> dict[str, Column]:
        notes = dict.fromkeys(self.notes, Column(type="string"))
        if width := self.options.width:
            return notes | {"features": Column(type="float", shape=(width,))}
        lists = {
            "indices": Column(type="int", shape=(None,)),
            "values": Column(type="float", shape=(None,)),
        }
        return notes | lists

    def read(self, block: Block) -> Iterator[Cells]:
        records, lines = self._filled(block.source, block.first_line, block.blob.read())
        step = max(_DENSE_CELLS // (self.options.width or 1), 1)
        for start in range(0, len(records), step):
            yield self._cells(block.source, records[start:][:step], lines[start:][:step])

    def _filled(self, source: Source, line: int, data: bytes) -> tuple[pa.StringArray, Ints]:
        records, lines = self.records(source, TextBlock(data, self.syntax), line)
        wanted = arrays.mask(pc.match_substring_regex(records, r"^\s*[^\s#]"))
        wanted &= lines > self.options.skip_rows
        return records.filter(wanted), lines[wanted]

    def _cells(self, source: Source, records: pa.StringArray, lines: Ints) -> Cells:
        fields = pc.extract_regex(records, _LINE)
        valid = arrays.mask(fields.is_valid())
        rejects = [
            rejects_of(lines[~valid], "is not `label index:value ...`", records.filter(~valid))
        ]
        fields, records, lines = fields.filter(valid), records.filter(valid), lines[valid]
        pairs = _Pairs.of(fields.field("pairs"))
        lists, fits = self._lists(pairs, len(lines))
        reason = "has an index out of range. See `input.width` and `input.first_index`"
        rejects.append(rejects_of(lines[~fits], reason, records.filter(~fits)))
        table = pa.table({name: fields.field(name) for name in ("label", *self.notes)} | lists)
        findings = (
            Finding(
                "repeated_index",
                f"{source.path} repeats an index within a line. If allowed, the last value counts.",
            ),
        )
        cells = Cells(
            source, table, lines, records, pa.concat_tables(rejects), findings * pairs.has_repeats
        )
        if fits.all():
            return cells
        extremes = records.take(pairs.rows[[pairs.indices.argmin(), pairs.indices.argmax()]])
        return replace(
            cells.take(np.flatnonzero(fits)), unexpected_records=tuple(extremes.to_pylist())
        )

    def _lists(self, pairs: _Pairs, count: int) -> tuple[dict[str, pa.Array], arrays.Mask]:
        """Returns the list columns, and which lines fit into them."""
        bounds, fits = np.searchsorted(pairs.rows, np.arange(count + 1)), np.ones(count, bool)
        width = self.options.width
        if not width:
            lists = {"indices": pa.array(pairs.indices), "values": pairs.values}
            return {name: arrays.listed(items, bounds) for name, items in lists.items()}, fits
        places = pairs.indices - (self.options.first_index or 0)
        inside = (places >= 0) & (places < width)
        fits[pairs.rows[~inside]] = False
        positions = np.full((count, width), len(pairs.values))
        positions[pairs.rows[inside], places[inside]] = np.flatnonzero(inside)
        items = pa.concat_arrays([pairs.values, pa.array(["0"])]).take(positions.reshape(-1))
        return {"features": arrays.listed(items, np.arange(count + 1) * width)}, fits


def _indices_in(records: pa.StringArray) -> Ints:
    return _Pairs.of(pc.extract_regex(records, _LINE).drop_null().field("pairs")).indices


def _fitting(configured: Input, indices: Ints, *, is_dense: bool) -> Input:
    """Returns the options, with an unset `first_index` and `width` chosen to hold the indices."""
    first = configured.first_index
    if first is None:
        first = 1 if indices.all() else 0
    width = configured.width
    if width is None:
        width = int(indices.max(initial=0)) + 1 - first
        width *= is_dense and width <= _MAX_INFERRED_WIDTH
    return configured.changed(width=width, first_index=first)
