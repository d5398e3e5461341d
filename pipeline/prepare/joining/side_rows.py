"""Parses a side table's rows, and puts them in the order in which they are searched."""

import functools
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import DataError
from pipeline.input import parsing
from pipeline.input.readers.base import Cells
from pipeline.plan.joins import SideTable
from pipeline.prepare import keys
from pipeline.rows import row_index
from transforms.columns import arrays
from transforms.columns.spelling import Column
from transforms.ops.base import KEY_SEPARATOR

KEY, TIME, FILE, LINE = "\0key", "\0time", "\0file", "\0line"
"""The helper columns, which are not added to the input. No file has columns of these names."""


def parsed_columns(cells: Cells, spellings: Mapping[str, Column]) -> dict[str, pa.Array]:
    """Parses cells of a side table. A bad row is an error, since any input row might need it."""
    paths = pa.array([file.path for file in cells.source.origin_files])

    def refuse(line: int, fault: str) -> DataError:
        where = f"{paths[row_index.file_of(line)]}, line {row_index.line_of(line)}"
        return DataError(
            f"{where}: {fault}. A side table cannot have rejected rows. Correct it, or describe it"
            " under the table's own `columns`."
        )

    if len(cells.rejects):
        first_reject = cells.rejects.sort_by("line")[:1].to_pylist()[0]
        raise refuse(first_reject["line"], f"the row {first_reject['reason']}")
    raw = {}
    for name, spelling in spellings.items():
        parsed = parsing.parse(cells.table[name], spelling)
        for reason, rows in parsed.faults.items():
            if rows.any():
                cell = repr(cells.table[name][int(rows.argmax())].as_py())[:80]
                fault = f"{cell} in column {name!r} {reason}"
                raise refuse(int(cells.lines[rows.argmax()]), fault)
        raw[name] = parsed.values
    return raw


def parse(cells: Cells, table: SideTable) -> pa.Table:
    """Parses cells of a join's table, and returns the rows that can match."""
    raw = parsed_columns(cells, table.spellings)
    paths = pa.array([file.path for file in cells.source.origin_files])
    texts, times = keys.key_texts(table.theirs.key, raw), np.zeros(len(cells.lines), np.int64)
    can_match = arrays.lengths_of(texts) > 0
    if time := table.theirs.time:
        times = raw[time.name].to_numpy()
        can_match &= ~time.is_missing(raw[time.name])
    columns = {
        KEY: texts,
        TIME: times,
        FILE: pa.DictionaryArray.from_arrays(row_index.file_of(cells.lines), paths),
        LINE: row_index.line_of(cells.lines),
        **{added: raw[name] for added, name in table.join.added.items()},
    }
    return pa.table(columns).filter(can_match)


def no_match(table: SideTable) -> pa.Table:
    """Returns the one row that stands in where none matches. Its key is "", which sorts first."""
    missing = functools.partial(parsing.parse, pa.nulls(1))
    is_fractional = table.theirs.time and table.theirs.time.type.is_fractional
    added = table.join.added.items()
    return pa.table(
        {
            KEY: [""],
            TIME: np.zeros(1, np.float64 if is_fractional else np.int64),
            **{name: missing(table.spellings[side_name]).values for name, side_name in added},
        }
    )


def searchable(parsed: Iterable[pa.Table], table: SideTable) -> pa.Table:
    """Returns the row of `no_match`, followed by all parsed rows sorted by key and time.

    Raises a DataError if two rows have the same key and time.
    """
    tables = list(parsed)
    if not tables:
        return no_match(table)
    rows = pa.concat_tables(tables).sort_by([(KEY, "ascending"), (TIME, "ascending")])
    is_same_key = arrays.mask(pc.equal(rows[KEY][1:], rows[KEY][:-1]))
    repeats = np.flatnonzero(is_same_key & (np.diff(rows[TIME].to_numpy()) == 0))
    if len(repeats):
        raise _repeated(rows, int(repeats[0]), table)
    return pa.concat_tables([no_match(table), rows.drop_columns([FILE, LINE])]).combine_chunks()


def _repeated(rows: pa.Table, row: int, table: SideTable) -> DataError:
    key, time = rows[KEY][row], rows[TIME][row]
    repeats = rows.filter((pc.field(KEY) == key) & (pc.field(TIME) == time))
    places = sorted(zip(repeats[FILE].to_pylist(), repeats[LINE].to_pylist(), strict=True))[:2]
    lines = " and in ".join(f"{file}, line {line}" for file, line in places)
    shown = ", ".join(map(repr, key.as_py()[:200].split(KEY_SEPARATOR)))
    if table.join.as_of:
        return DataError(f"The key {shown} has one time in {lines}. Remove one of those rows.")
    return DataError(
        f"The key {shown} is in {lines}, and a join never multiplies rows. Remove one of them, add"
        " a column to the join's `key`, or give `as_of`."
    )
