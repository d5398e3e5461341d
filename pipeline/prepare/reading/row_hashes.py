"""The hashes of parsed rows: the one that tells rows apart, and the one that decides their split.

A row's hash is a sum with a term for each column. The order of the columns does not matter, and a
missing value adds nothing, so a new column moves only the rows that have a value in it.
"""

import dataclasses
import functools
from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

from pipeline.input.parsing import stacks, strings
from pipeline.plan.prepare_plan import PreparePlan
from pipeline.prepare.reading import value_hashes
from pipeline.prepare.reading.validate import ValidRows
from pipeline.prepare.reading.value_hashes import Kind, ValueHashes
from pipeline.rows import hashing
from pipeline.rows.column_names import folded
from pipeline.rows.hashing import Hashes
from transforms import kernels
from transforms.columns import arrays, distinct
from transforms.columns.arrays import Ints
from transforms.columns.spelling import Column

_NO_KEY = np.frombuffer(xxhash.xxh3_128_digest(b""), "<u8")[0]


_Rows = NDArray[np.int32] | None
"""The position of each row's hash among those of its column, unless that is the row's own."""


_Hashed = tuple[ValueHashes, _Rows]


class RowHashes:
    """Computes the hashes of rows over any set of columns, and hashes each column only once.

    Args:
        encoded: The values of the valid rows, with their strings dictionary-encoded.
    """

    def __init__(self, valid: ValidRows, encoded: pa.Table, plan: PreparePlan) -> None:
        self._valid, self._plan = valid, plan
        self._encoded: Mapping[str, pa.ChunkedArray] = dict(
            zip(encoded.column_names, encoded.columns, strict=True)
        )
        self._columns: dict[str, _Hashed] = {}
        self._sums: dict[frozenset[str], Hashes] = {}

    def identity(self, names: Collection[str]) -> tuple[Hashes, Hashes]:
        """Returns 128 bits that are equal where rows are equal in some columns.

        The first half is `meanings`. It does not depend on types, so it can decide a row's split
        and its place in the shuffle.
        """
        return self.meanings(names), self._sum(names, exact=True)

    def meanings(self, names: Collection[str]) -> Hashes:
        """Returns a hash of what the cells of some columns mean."""
        wanted = frozenset(names)
        for known, total in self._sums.items():
            if wanted <= known and len(known) < 2 * len(wanted):  # Then taking away is less work.
                return total - self._sum(known - wanted, exact=False)
        self._sums[wanted] = self._sum(names, exact=False)
        return self._sums[wanted]

    def sizes(self, names: Collection[str]) -> Ints:
        """Returns the bytes of some columns in each row."""
        totals = np.zeros(len(self._valid.lines), np.int64)
        for cells, rows in self._hashed_once(names).values():
            totals += cells.sizes if rows is None else cells.sizes.take(rows)
        return totals

    def key(self, names: Collection[str]) -> Hashes:
        """Returns the hash that decides each row's split.

        For a key of one column, the hash is XXH3-128 of a word's UTF-8, or of a number's eight
        bytes. It does not depend on the column's name, so one user id gets the same split in all
        tables.
        """
        if len(names) != 1:
            return self.meanings(names)
        [(cells, rows)] = self._hashed(names, folds_words=False).values()
        number_hashes = distinct.digests(arrays.rows_as_bytes(cells.meanings))[0]
        choices = {Kind.WORD: cells.meanings, Kind.MISSING: _NO_KEY}
        is_kind = [cells.kinds == kind for kind in choices]
        hashes = np.select(is_kind, list(choices.values()), number_hashes)
        return hashes if rows is None else hashes[rows]

    def kinds(self, name: str) -> set[str]:
        """Returns what kinds of value a column has, such as `word` or `whole_number`."""
        cells, _ = self._hashed([name], folds_words=False)[name]
        return {Kind(kind).name.lower() for kind in np.unique(cells.kinds)}

    def _sum(self, names: Collection[str], *, exact: bool) -> Hashes:
        totals = np.zeros(len(self._valid.lines), np.uint64)
        for name, (cells, rows) in self._hashed_once(names).items():
            hashes = arrays.read_only(
                np.ascontiguousarray(cells.exact if exact else cells.meanings)
            )
            kernels.hashes.add_terms(
                totals, hashes, rows, _salts(name)[exact], value_hashes.MISSING
            )
        return totals

    def _hashed_once(self, names: Collection[str]) -> dict[str, _Hashed]:
        self._columns |= self._hashed([name for name in names if name not in self._columns])
        return {name: self._columns[name] for name in names}

    def _hashed(self, names: Collection[str], *, folds_words: bool = True) -> dict[str, _Hashed]:
        """Hashes each column's cells, or the distinct values of a dictionary-encoded column."""
        plan, cleaned, positions, hashed = self._plan, {}, {}, {}
        for name in names:
            values = arrays.flat(self._encoded[name])
            if pa.types.is_dictionary(values.type):
                values, positions[name] = values.dictionary, values.indices.to_numpy()
            cleaned[name] = plan.columns[name].cleaned(values)
        spellings = {name: plan.spelling_of(name) for name in names}
        for values, spelling, rows_by_name in stacks.stacked(cleaned, spellings):
            kind = plan.columns[next(iter(rows_by_name))].type
            stack = value_hashes.of_values(values, kind, spelling, folds_words=folds_words)
            has_large = _has_large_floats(values)
            for name, rows in rows_by_name.items():
                hashes, parsed = stack[rows], self._valid.parsed.get(name)
                if parsed and name not in positions:
                    if has_large or parsed.has_faults or parsed.nanoseconds is not None:
                        hashes = self._with_lost_detail(hashes, name, spelling, folds_words)
                hashed[name] = hashes, positions.get(name)
        return hashed

    def _with_lost_detail(
        self, hashes: ValueHashes, name: str, spelling: Column, folds_words: bool
    ) -> ValueHashes:
        """Adds to the hashes what parsing has lost.

        A time counts with its nanoseconds. A cell that did not parse, or that has too many digits
        for a float, counts as its text.
        """
        valid, kind = self._valid, spelling.column_type
        if (nanoseconds := valid.nanoseconds(name)) is not None:
            further_digits = hashing.mix(nanoseconds) - hashing.mix(np.zeros(1, np.int64))
            hashes = dataclasses.replace(hashes, exact=hashes.exact + further_digits)
        by_text = valid.parsed[name].faulty[valid.kept]
        if kind.is_fractional and not spelling.row_shape and valid.read[name].type == pa.string():
            numbers = np.abs(self._encoded[name].to_numpy())
            by_text |= (numbers >= value_hashes.MAX_EXACT_FLOAT) & (numbers < np.inf)
        if not by_text.any():
            return hashes
        text = _as_text(arrays.plain(valid.cells[name]).filter(by_text))
        spelt = value_hashes.of_text(text, spelling, folds_words=folds_words)
        is_word = spelt.kinds == Kind.WORD
        exact = np.where(is_word, spelt.exact, spelt.meanings)
        return hashes.replaced(by_text, dataclasses.replace(spelt, exact=exact))


def _as_text(cells: pa.Array) -> pa.StringArray:
    if arrays.is_list(cells.type):
        return pc.binary_join(arrays.map_items(cells, _as_text), ",")
    return strings.strings(cells, Column()).values


def _has_large_floats(values: pa.Array) -> bool:
    if not pa.types.is_floating(values.type):
        return False
    return np.fmax.reduce(np.abs(values.to_numpy()), initial=0) >= value_hashes.MAX_EXACT_FLOAT


@functools.cache
def _salts(name: str) -> tuple[np.uint64, ...]:
    """Returns what a column's name adds to its `meanings`, and to its `exact` hashes."""
    return tuple(np.frombuffer(xxhash.xxh3_128_digest(folded(name).encode()), "<u8"))
