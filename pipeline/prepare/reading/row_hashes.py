"""The hashes of parsed rows: those that tell rows apart, and the one that decides their split."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline import hashing
from pipeline.config.input import Column
from pipeline.formats import parsing
from pipeline.formats.parsing import strings
from pipeline.hashing import Hashes
from pipeline.names import folded
from pipeline.planning.plan import Plan
from pipeline.prepare.keys import remainder_of
from pipeline.prepare.reading.validate import ValidRows
from pipeline.splits.base import AS_SPELT
from transforms import arrays
from transforms.arrays import Mask


class RowHashes:
    """Hashes each choice of columns once.

    Attributes:
        cleaned: The raw values, as the graph will see them.
    """

    def __init__(self, valid: ValidRows, plan: Plan) -> None:
        self._valid, self._plan = valid, plan
        names = [*plan.spellings, *plan.config.joined_columns]
        columns = [*(plan.columns[name] for name in names), *plan.derived_for_rules]
        self.cleaned = {one.name: one.cleaned(valid.values[one.name]) for one in columns}
        self._bytes: dict[frozenset[str], pa.BinaryArray] = {}
        self._digests: dict[frozenset[str], tuple[Hashes, Hashes]] = {}
        self._remainders: dict[str, pa.Array | None] = {}

    def __len__(self) -> int:
        return len(self._valid.lines)

    def sizes(self, names: Collection[str]) -> np.ndarray:
        """Returns the bytes of some columns in each row."""
        return arrays.lengths_of(self._bytes_of(names))

    def of_raw(self, names: Collection[str]) -> tuple[Hashes, Hashes]:
        """Returns the two halves of a hash of some columns' raw values."""
        key = frozenset(names)
        if key not in self._digests:
            self._digests[key] = hashing.digests(self._bytes_of(names))
        return self._digests[key]

    def of_exact(self, names: Collection[str]) -> tuple[Hashes, Hashes]:
        """The same, but the second half also covers what the raw values have rounded away."""
        first, second = self.of_raw(names)
        remainders = {name: self.remainder(name) for name in names}
        lost = {name: values for name, values in remainders.items() if values is not None}
        return first, second + hashing.digests(hashing.row_bytes(lost))[1] if lost else second

    def remainder(self, name: str) -> pa.Array | None:
        """Returns what orders and tells apart a column's equal raw values, if anything can."""
        if name not in self._remainders:
            valid, column = self._valid, self._plan.columns[name]
            self._remainders[name] = remainder_of(column, valid.values, valid.cells, self._plan)
        return self._remainders[name]

    def of_key(self, types: Mapping[str, str]) -> Hashes:
        """Hashes some columns as if they had other types. A cell that has not counts as itself."""
        spellings, columns = self._plan.spellings, self._plan.columns
        retyped = {name: kind for name, kind in types.items() if kind != columns[name].type.name}
        if not retyped:
            return self.of_raw(types)[0]
        values, faulty = {name: self.cleaned[name] for name in types}, self._faulty(types)
        for name in sorted(retyped):
            column = _retyped(spellings[name], retyped[name])
            parsed = parsing.parse(self._cells_for(name, retyped[name]), column)
            values[name] = parsing.raw_column(name, column).cleaned(parsed.values)
            faulty[name] = parsed.faulty
        return hashing.digests(self._with_faulty_cells(hashing.row_bytes(values), faulty))[0]

    def _cells_for(self, name: str, kind: str) -> pa.Array | pa.ChunkedArray:
        """Returns what to parse as another type. As strings, equal values get one spelling."""
        cells, own = self._valid.cells[name], self._plan.spellings[name]
        if kind != "string" or own.column_type.is_text or own.row_shape:
            return cells
        is_present = pc.is_valid(strings.present(arrays.plain(cells), own))
        return pc.if_else(is_present, pc.cast(self.cleaned[name], pa.string()), "")

    def _bytes_of(self, names: Collection[str]) -> pa.BinaryArray:
        key = frozenset(names)
        if key not in self._bytes:
            rows = hashing.row_bytes({name: self.cleaned[name] for name in key})
            self._bytes[key] = self._with_faulty_cells(rows, self._faulty(key))
        return self._bytes[key]

    def _faulty(self, names: Collection[str]) -> dict[str, Mask]:
        """Returns which cells did not parse, of the columns in which that rejects no row."""
        valid, unused = self._valid, self._plan.unused_columns.intersection(names)
        return {name: valid.parsed[name].faulty[valid.kept] for name in unused}

    def _with_faulty_cells(self, rows: pa.BinaryArray, faulty: Mapping[str, Mask]) -> pa.Array:
        """A cell that is no value of its type counts as its text, with `1.50` as `1.5`."""
        for name in sorted(name for name in faulty if faulty[name].any()):
            cells = arrays.plain(self._valid.cells[name])
            if arrays.is_list(cells.type):
                cells = pc.binary_join(arrays.map_items(cells, strings.trimmed), ",")
            text = pc.replace_substring_regex(strings.trimmed(cells), r"(\.\d*[1-9])0+$", r"\1")
            tagged = pc.binary_join_element_wise(folded(name), text.fill_null(""), "=")
            suffixes = pc.if_else(faulty[name], tagged, "").cast(pa.binary())
            rows = pc.binary_join_element_wise(rows, suffixes, b"")
        return rows


def _retyped(column: Column, kind: str) -> Column:
    if kind == AS_SPELT:
        return column.changed(type="string", replace={}, verbatim=None)
    return column.changed(type=kind, verbatim=None)
