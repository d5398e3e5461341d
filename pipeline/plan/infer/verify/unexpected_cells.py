"""Collects the cells that the sample gave no reason to expect, so that inference can see them.

For each column it keeps the count of such cells, a uniform draw of them, and one cell for each
pattern of characters. So one fraction among a million ints is not lost in the draw, and a few words
among the ints weigh as little as they do in the input.
"""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.input import MAX_COLUMNS
from pipeline.errors import DataError
from pipeline.input import parsing
from pipeline.input.parsing import strings
from pipeline.input.parsing.mixed import combined
from pipeline.input.parsing.parsed import Parsed
from pipeline.input.readers.base import Cells
from pipeline.plan.infer import categories
from pipeline.plan.infer.features import is_code
from pipeline.plan.infer.ids import IdEvidence
from pipeline.plan.infer.numbers import LEADING_ZERO
from pipeline.plan.infer.sample import MAX_ROWS, Sample
from pipeline.plan.infer.verify.expectations import Expectations, is_filled
from pipeline.rows import hashing, row_index
from pipeline.rows.column_names import folded
from pipeline.rows.hashing import Hashes
from transforms.columns import arrays
from transforms.columns.arrays import Mask

_DRAWN_CELLS, _DRAWN_BYTES, _PATTERN_LENGTH = 2000, 2**20, 6
_NEVER_DRAWN = np.uint64(2**64 - 1)
_NUMBER = r"^\s*[-+]?[\d.,]*\d[\d.,]*\s*$"


@dataclass(frozen=True)
class UnexpectedInColumn:
    """A bounded selection of one column's unexpected cells.

    Attributes:
        count: How many unexpected cells the column has in all of train.
        cells: One cell for each pattern of characters, and then the uniform draw.
        ranks: A random number for each cell. The cells with the lowest ranks are kept.
        patterns: How many of the first `cells` stand for a pattern.
    """

    count: int
    cells: pa.Array
    ranks: Hashes
    patterns: int

    @classmethod
    def of(cls, count: int, cells: pa.Array, ranks: Hashes) -> "UnexpectedInColumn":
        """Keeps the lowest-ranked cell of each pattern, and a bounded draw of the rest."""
        order = np.argsort(ranks, kind="stable")
        first_of_pattern = np.unique(_patterns(cells)[order], return_index=True)[1]
        room = min(_DRAWN_CELLS, _DRAWN_BYTES * len(cells) // max(cells.nbytes, 1))
        drawn = np.setdiff1d(np.flatnonzero(ranks[order[:room]] != _NEVER_DRAWN), first_of_pattern)
        kept = order[np.concatenate([np.sort(first_of_pattern), drawn])]
        return cls(count, cells.take(kept), ranks[kept], len(first_of_pattern))

    @classmethod
    def merge(cls, parts: Sequence["UnexpectedInColumn"]) -> "UnexpectedInColumn":
        """Returns what `of` would give for the cells of all parts together."""
        cells, ranks = combined([part.cells for part in parts]), [part.ranks for part in parts]
        return cls.of(sum(part.count for part in parts), cells, np.concatenate(ranks))

    def weighted(self, fitting: pa.Array, rows: int) -> pa.Array:
        """Mixes these cells with `fitting` cells, in their proportion among `rows` rows."""
        scale = min(1, MAX_ROWS / max(rows, 1))
        fit_count = max(round((rows - self.count) * scale), len(fitting)) if len(fitting) else 0
        unexpected_count = max(round(self.count * scale), self.patterns)
        return combined([_repeated(fitting, fit_count), _repeated(self.cells, unexpected_count)])


@dataclass(frozen=True)
class UnexpectedCells:
    """The unexpected cells of some rows.

    Attributes:
        rows: How many of the rows are not known to be held out.
        records: The records that the reader rejected, and might read with other options.
        incidental: The columns that no header names.
        ids: What train's rows show of the columns that could be ids.
        counts: Train's rows of each value, in the columns that could be categories.
    """

    rows: int = 0
    columns: Mapping[str, UnexpectedInColumn] = field(default_factory=dict)
    records: tuple[str, ...] = ()
    incidental: frozenset[str] = frozenset()
    ids: Mapping[str, IdEvidence] = field(default_factory=dict)
    counts: Mapping[str, categories.Counts] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.columns or self.records)

    @classmethod
    def among(
        cls, cells: Cells, parsed: Mapping[str, Parsed], expected: Expectations, is_train: Mask
    ) -> "UnexpectedCells":
        """Returns the unexpected cells among rows that have been parsed.

        Held-out rows may only show how numbers are spelt. They must never decide an op.
        """
        ranks = hashing.mix(row_index.origins(cells.source.number, cells.lines))
        ranks[~is_train] = _NEVER_DRAWN
        names = [*expected.columns]
        if expected.known is not None:
            names += [name for name in cells.table.column_names if name not in expected.known]
        columns = {}
        for name in names:
            column_cells = arrays.plain(cells.table[name])
            expectation = expected.columns.get(name)
            is_unexpected = (
                expectation.are_unexpected(column_cells, parsed[name])
                if expectation
                else is_filled(column_cells)
            )
            if (is_unexpected & ~is_train).any():
                is_measured = (
                    expectation and expectation.spelling.column_type.is_number and not is_code(name)
                )
                is_unexpected &= is_train | _are_numbers(column_cells) if is_measured else is_train
            if is_unexpected.any():
                count = int((is_unexpected & is_train).sum())
                columns[name] = UnexpectedInColumn.of(
                    count, column_cells.filter(is_unexpected), ranks[is_unexpected]
                )
        ids = {
            name: IdEvidence.of(parsed[name].values.filter(is_train), spelling)
            for name, (spelling, _) in expected.ids.items()
        }
        counts = {
            name: categories.counts_of(parsed[name].values.filter(is_train))
            for name in expected.counted
        }
        rows, incidental = int(is_train.sum()), frozenset(cells.incidental)
        return cls(rows, columns, cells.unexpected_records, incidental, ids, counts)

    @classmethod
    def among_first(cls, first_rows: Sample, expected: Expectations) -> "UnexpectedCells":
        """Returns the unexpected cells among the input's first rows.

        Their count is left at zero, since the first rows are not a fair sample.
        """
        columns = {}
        for name in expected.columns.keys() & first_rows.cells.keys():
            expectation, cells = expected.columns[name], arrays.plain(first_rows.cells[name])
            parsed = parsing.parse(cells, expectation.spelling)
            positions = np.flatnonzero(expectation.are_unexpected(cells, parsed))
            if len(positions):
                columns[name] = UnexpectedInColumn.of(
                    0, cells.take(positions), hashing.mix(positions)
                )
        return cls(columns=columns)

    @classmethod
    def merge(cls, parts: Iterable["UnexpectedCells"]) -> "UnexpectedCells":
        """Joins the unexpected cells of different rows."""
        parts = list(parts)
        by_name: dict[str, list[UnexpectedInColumn]] = {}
        ids: dict[str, list[IdEvidence]] = {}
        for part in parts:
            for name, evidence in part.ids.items():
                ids.setdefault(name, []).append(evidence)
            for name, column in part.columns.items():
                by_name.setdefault(name, []).append(column)
        if len(by_name) > MAX_COLUMNS:
            raise DataError(f"The input has over {MAX_COLUMNS:,} columns. List `features`.")
        return cls(
            sum(part.rows for part in parts),
            {name: UnexpectedInColumn.merge(by_name[name]) for name in sorted(by_name)},
            tuple(sorted({record for part in parts for record in part.records})),
            frozenset().union(*(part.incidental for part in parts)),
            {name: IdEvidence.merge(evidence) for name, evidence in ids.items()},
            {
                name: categories.merged(part.counts.get(name, {}) for part in parts)
                for name in {name for part in parts for name in part.counts}
            },
        )

    def within(self, expected: Expectations) -> "UnexpectedCells":
        """Leaves out the columns that a job with fewer expectations would not have checked."""
        known = expected.known
        columns = {
            name: column
            for name, column in self.columns.items()
            if name in expected.columns or (known is not None and name not in known)
        }
        return replace(self, columns=columns)

    def has_other_ids(self, expected: Expectations) -> bool:
        """Whether the rows overturn the sample's verdict on which columns are ids."""
        return any(
            name in self.ids and self.ids[name].is_id(name) != is_id
            for name, (_, is_id) in expected.ids.items()
        )

    def has_other_categories(self, expected: Expectations) -> bool:
        """Whether the counts of all rows overturn a verdict on spellings or on classes."""
        return any(
            name in expected.columns and categories.verdict(self.counts.get(name, {})) != verdict
            for name, verdict in expected.counted.items()
        )

    def added_to(self, sample: Sample, expected: Expectations) -> Sample:
        """Returns the sample, with its own unexpected cells replaced by these."""
        cells, weighted = dict(sample.cells), sample.weighted_cells
        spellings = {folded(name): name for name in cells}
        for name, unexpected in self.columns.items():
            if name in expected.columns:
                expectation = expected.columns[name]
                spelling = expectation.spelling
                fitting, weighted_fitting = (
                    array.filter(~expectation.are_unexpected(array, parsing.parse(array, spelling)))
                    for array in (cells[name], weighted[name])
                )
            elif spellings.setdefault(folded(name), name) == name:
                fitting = weighted_fitting = pa.nulls(min(self.rows - unexpected.count, MAX_ROWS))
            else:
                continue  # This new column differs from another only in letter case.
            cells[name] = combined([fitting, unexpected.cells])
            weighted[name] = unexpected.weighted(weighted_fitting, self.rows)
        became_text = {
            name
            for name, before in sample.cells.items()
            if arrays.is_numeric(before) and pa.types.is_string(cells[name].type)
        }
        return replace(
            sample,
            cells=cells,
            weighted=weighted,
            counts={**sample.counts, **self.counts},
            untyped=sample.untyped | self.incidental | became_text,
            incidental=sample.incidental | self.incidental,
        )


def _patterns(cells: pa.Array) -> np.ndarray:
    """Returns numbers that are equal for `12.5` and `3.75`, but not for `012` or `1,5`."""
    if arrays.is_list(cells.type):
        return np.minimum(np.diff(arrays.unlisted(cells)[1]), 2)
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        text = pc.replace_substring_regex(cells.cast(pa.string()).fill_null(""), r"[1-9]\d*", "9")
        text = pc.replace_substring_regex(text, r"[^\d.,:/ %$\[-]+", "a")
        return arrays.codes(pc.utf8_slice_codeunits(text, 0, _PATTERN_LENGTH))
    return np.zeros(len(cells), np.int32)


def _are_numbers(cells: pa.Array) -> Mask:
    if pa.types.is_string(cells.type):
        is_padded = pc.match_substring_regex(strings.trimmed(cells), LEADING_ZERO)
        return arrays.mask(pc.and_not(pc.match_substring_regex(cells, _NUMBER), is_padded))
    return np.full(len(cells), arrays.is_numeric(cells))


def _repeated(cells: pa.Array, count: int) -> pa.Array:
    return cells.take(np.resize(np.arange(len(cells)), count))


Evidence = tuple[Expectations, UnexpectedCells]
"""What one attempt at a job expected of the rows, and what it found instead."""
