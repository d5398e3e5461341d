"""What the sample leads inference to expect of all other rows.

A cell is unexpected if it does not parse, or if it shows a trait that no cell of the sample has and
that inference would have heeded. `007` parses as an int, but is unexpected among plain numbers.
"""

import functools
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input import parsing
from pipeline.input.parsing import strings
from pipeline.input.parsing.parsed import Parsed
from pipeline.plan.infer import categories, numbers, times, yes_no
from transforms.columns import arrays
from transforms.columns.arrays import Mask
from transforms.columns.base import MISSING_INT, Parser
from transforms.columns.dates import DAY, MICROSECONDS
from transforms.columns.spelling import Column

Trait = Callable[[pa.Array, pa.Array, Column], Mask]
"""Tells which rows have the trait, given a column's cells, its raw values and its spelling."""


@dataclass(frozen=True)
class Expected:
    """How a column is spelt, and the traits that none of its sampled cells has."""

    spelling: Column
    absent_traits: tuple[Trait, ...]

    @classmethod
    def of(cls, cells: pa.Array, spelling: Column) -> "Expected":
        """Returns what a column's sampled cells lead inference to expect."""
        if not is_filled(cells).any():
            return cls(spelling, (_is_filled,))
        values, kind = parsing.parse(cells, spelling).values, spelling.column_type
        traits = list(_TRAITS.get(kind.parser, ()))
        if spelling.row_shape:
            traits = [] if kind.has_storable_gaps else [_has_gaps]
        elif kind.is_text and yes_no.answers_in(values):
            traits.append(functools.partial(_is_none_of, values.unique()))
        absent = tuple(trait for trait in traits if not trait(cells, values, spelling).any())
        return cls(spelling, absent)

    @property
    def description(self) -> str:
        """A string that is equal, in any process, for expectations that flag the same cells."""
        traits = [
            sorted(trait.args[0].to_pylist())
            if isinstance(trait, functools.partial)
            else trait.__name__
            for trait in self.absent_traits
        ]
        return json.dumps([self.spelling.model_dump(mode="json"), traits])

    def are_unexpected(self, cells: pa.Array, parsed: Parsed) -> Mask:
        """Tells which cells are unexpected."""
        trait_masks = (trait(cells, parsed.values, self.spelling) for trait in self.absent_traits)
        return np.logical_or.reduce([parsed.faulty, *trait_masks])


@dataclass(frozen=True)
class Expectations:
    """What a job is to check.

    Attributes:
        known: All the sample's columns, if the job is to look for further columns too.
        spare: The expectations for columns that this job does not use, but that a job which shares
            its cache might.
        ids: For each column that could be an id, its spelling and whether it is taken for an id.
        counted: The columns whose values are to be counted, each with the verdict so far.
    """

    columns: Mapping[str, Expected]
    known: frozenset[str] | None
    spare: Mapping[str, Expected] = field(default_factory=dict)
    ids: Mapping[str, tuple[Column, bool]] = field(default_factory=dict)
    counted: Mapping[str, categories.Verdict] = field(default_factory=dict)

    @property
    def with_spare(self) -> "Expectations":
        """These expectations, with the `spare` columns moved into `columns`."""
        return replace(self, columns={**self.spare, **self.columns}, spare={})

    @property
    def described(self) -> dict[str, str]:
        """What is looked for in each column, in a form that two jobs can compare."""
        of_ids = {f"\0id {name}": str(spelling.type) for name, (spelling, _) in self.ids.items()}
        of_counts = {f"\0counts {name}": "" for name in self.counted if name in self.columns}
        of_cells = {name: column.description for name, column in self.columns.items()}
        return of_cells | of_ids | of_counts


def is_filled(cells: pa.Array) -> Mask:
    """Tells which cells are neither null, nor blank, nor a usual marker, nor an empty list."""
    if pa.types.is_string(cells.type):
        cells = strings.present(cells, Column())
    if arrays.is_list(cells.type):
        return np.diff(arrays.unlisted(cells)[1]) > 0
    return arrays.mask(cells.is_valid())


def _is_filled(cells: pa.Array, values: pa.Array, column: Column) -> Mask:
    return is_filled(cells)


def _has_gaps(cells: pa.Array, values: pa.Array, column: Column) -> Mask:
    return arrays.any_item(values, column.column_type.missing)


def _is_none_of(known: pa.Array, cells: pa.Array, values: pa.Array, column: Column) -> Mask:
    return ~arrays.mask(pc.is_in(values, known))


def _has_leading_zero(cells: pa.Array, values: pa.Array, column: Column) -> Mask:
    return _unusual_and_matching(cells, numbers.LEADING_ZERO)


def _has_point(cells: pa.Array, values: pa.Array, column: Column) -> Mask:
    return _unusual_and_matching(cells, r"\d[.eE]")


def _has_time_of_day(cells: pa.Array, values: pa.Array, column: Column) -> Mask:
    microseconds = values.to_numpy()
    return (microseconds != MISSING_INT) & (microseconds % (DAY * MICROSECONDS) != 0)


def _is_beyond_epoch(cells: pa.Array, values: pa.Array, column: Column) -> Mask:
    """Tells which epoch times lie outside the usual range of their unit.

    Milliseconds among seconds would parse, as a time thousands of years from now.
    """
    if column.format not in times.EPOCH_RANGES:
        return np.zeros(len(cells), bool)
    usual = pc.match_substring_regex(
        strings.present(cells, column), times.EPOCH_RANGES[column.format]
    )
    return arrays.mask(pc.invert(usual))


def _lacks_century(cells: pa.Array, values: pa.Array, column: Column) -> Mask:
    return times.are_in_doubtful_years(values) & column.lacks_century


def _unusual_and_matching(cells: pa.Array, pattern: str) -> Mask:
    """Tells which cells match a pattern. Plain digits are skipped, since a regex is slow."""
    if not pa.types.is_string(cells.type):
        return np.zeros(len(cells), bool)
    is_plain = arrays.mask(pc.and_not(pc.ascii_is_decimal(cells), pc.starts_with(cells, "0")))
    matches = ~is_plain & (arrays.lengths_of(cells) > 1)
    if matches.any():
        matches[matches] = arrays.mask(
            pc.match_substring_regex(strings.trimmed(cells.filter(matches)), pattern)
        )
    return matches


_TRAITS: dict[Parser, tuple[Trait, ...]] = {
    "int": (_has_leading_zero, _has_point),
    "bool": (_has_gaps,),
    "time": (_has_time_of_day, _is_beyond_epoch, _lacks_century),
}
