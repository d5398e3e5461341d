"""The element that rows travel in until they are shuffled."""

import dataclasses
from dataclasses import dataclass

import pyarrow as pa

from pipeline.spool import Parcel, Spool

LINE_BITS = 40


@dataclass(frozen=True)
class Chunk:
    """Some megabytes of parsed rows, with a slim ledger that says what becomes of each.

    The steps that decide splits and order read and rewrite the ledger alone. Its columns:

        position    the row's index in `values`. A dropped row leaves the ledger only
        row         its place in the input: the file's number in the high bits, the line below
        id0, id1    a 128-bit hash of its cleaned values
        key0, key1  the same of the columns that identify a duplicate
        copy        how many equal rows of its split came before it
        size        its bytes
        split       its split, or "" until it has one
        rank        what decides its split: a hash of its key, or its time
        stratum     its class, for a stratified split
        class       its label, if that is a class or a list of classes
        group0, group1, order0, ...   a hash of its group or series, and what orders it there

    Once rows are grouped, a row of both tables is a record, as `nesting` describes.

    Attributes:
        number: Unique in the job, and evenly spread.
    """

    number: int
    values: Parcel
    ledger: Parcel

    def with_ledger(self, ledger: pa.Table, spool: Spool) -> "Chunk":
        return dataclasses.replace(self, ledger=spool.put(ledger))


def with_column(table: pa.Table, name: str, values: object) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, pa.array(values))
