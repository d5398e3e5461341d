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
from pipeline.planning.plan import Plan
from pipeline.prepare.reading.validate import ValidRows
from transforms import arrays


class RowHashes:
    """Hashes each choice of columns once.

    Attributes:
        cleaned: The raw values, as the graph will see them.
    """

    def __init__(self, valid: ValidRows, plan: Plan) -> None:
        self._valid, self._plan = valid, plan
        self.cleaned = {name: one.cleaned(valid.values[name]) for name, one in plan.columns.items()}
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
            cells, column = self._valid.cells[name], self._plan.spellings[name]
            self._remainders[name] = parsing.remainder(cells, column)
        return self._remainders[name]

    def of_key(self, types: Mapping[str, str]) -> Hashes:
        """Hashes some columns as if they had other types. A cell that has not counts as itself."""
        spellings = self._plan.spellings
        retyped = {name: kind for name, kind in types.items() if kind != spellings[name].type}
        if not retyped:
            return self.of_raw(types)[0]
        values, misfits = {name: self.cleaned[name] for name in types}, []
        for name in sorted(retyped):
            column = spellings[name].changed(type=retyped[name])
            parsed = parsing.parse(self._cells_for(name, column), column)
            values[name] = parsing.raw_column(name, column).cleaned(parsed.values)
            misfits.append(pc.if_else(parsed.faulty, self._bytes_of([name]), b""))
        rows = pc.binary_join_element_wise(hashing.row_bytes(values), *misfits, b"")
        return hashing.digests(rows)[0]

    def _cells_for(self, name: str, retyped: Column) -> pa.Array | pa.ChunkedArray:
        """Returns what to parse as another type. As text, equal values get one spelling."""
        cells, own = self._valid.cells[name], self._plan.spellings[name]
        if not retyped.column_type.is_text or own.column_type.is_text or own.row_shape:
            return cells
        is_present = pc.is_valid(strings.present(arrays.plain(cells), own))
        return pc.if_else(is_present, pc.cast(self.cleaned[name], pa.string()), "")

    def _bytes_of(self, names: Collection[str]) -> pa.BinaryArray:
        key = frozenset(names)
        if key not in self._bytes:
            self._bytes[key] = hashing.row_bytes({name: self.cleaned[name] for name in key})
        return self._bytes[key]
