"""The shape in which a long text makes several records. A feature's `pieces` chooses it."""

import pyarrow as pa

from pipeline.config.shapes.base import Records, Shape
from transforms.columns.arrays import Ints
from transforms.features import preparing


class Pieces(Shape):
    """Each piece is a record, with the row's other columns repeated.

    Attributes:
        columns: The prepared columns that hold a list of pieces for each row.
    """

    cuts = True

    columns: tuple[str, ...]

    def cut(self, rows: pa.Table) -> tuple[pa.Table, Ints]:
        return preparing.in_pieces(rows, self.columns)

    def each_row_once(self, records: Records) -> pa.Table:
        """Returns each row's first piece, which stands for the row."""
        return records.values.filter(records.own_rows > 0)
