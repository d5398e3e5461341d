"""The row index: a slim table beside the parsed values, which says what becomes of each row.

The steps that decide duplicates, splits and order read and rewrite the index alone. Once rows are
gathered into groups or windows, it has a row for each record.
"""

from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.columns import arrays

SCHEMA = pa.schema(
    {
        "position": pa.int32(),  # Its row in the values. A dropped row leaves the index only.
        "origin": pa.int64(),  # Its file and line. See `origins`.
        "id0": pa.uint64(),  # Its identity: a 128-bit hash of its values.
        "id1": pa.uint64(),
        "key0": pa.uint64(),  # A 128-bit hash of the columns that identify a duplicate.
        "key1": pa.uint64(),
        "content": pa.uint64(),  # A hash of its values, except the columns in `split.ignore`.
        "unit": pa.uint64(),  # A hash of its split key. A unit's rows share a split and a fold.
        "copy": pa.int64(),  # How many equal rows of its split came before it.
        "size": pa.int64(),  # Its bytes.
        "rows": pa.int32(),  # How many rows of the input it accounts for.
        "split": pa.string(),  # Its split, or "" until it has one.
        "rank": pa.uint64(),  # What decides its split if the unit does not, such as its time.
        "stratum": pa.string(),  # Its class, in a stratified split.
    }
)

_CLASSES = "classes of "
"""This prefix and a label's name give the name of the column that lists each row's classes."""

_LINE_BITS, _FILE_BITS = 40, 23
_Origins = TypeVar("_Origins", int, arrays.Ints)


def build(count: int, **columns: Any) -> pa.Table:
    """Returns the index of some rows. A column that is left out has its neutral value."""
    neutral = {"rows": 1, "split": "", "stratum": ""}
    all_columns = {"position": np.arange(count, dtype=np.int32), **columns}
    if unknown := all_columns.keys() - set(SCHEMA.names):
        raise TypeError(f"The row index has no column {min(unknown)!r}.")
    for field in SCHEMA:
        if field.name not in all_columns:
            all_columns[field.name] = pa.repeat(
                pa.scalar(neutral.get(field.name, 0), field.type), count
            )
    return pa.table(all_columns, SCHEMA)


def with_classes(index: pa.Table, label: str, classes: pa.ListArray) -> pa.Table:
    """Returns the index with the classes that one label has in each row."""
    return index.append_column(_CLASSES + label, classes)


def classes_in(index: pa.Table) -> dict[str, pa.ChunkedArray]:
    """Returns the columns that `with_classes` has added, by label."""
    names = [name for name in index.column_names if name.startswith(_CLASSES)]
    return {name.removeprefix(_CLASSES): index[name] for name in names}


def without_classes(index: pa.Table, where: pa.BooleanArray) -> pa.Table:
    """Returns the index with no classes in the records for which `where` is true."""
    for label, classes in classes_in(index).items():
        emptied = pc.if_else(where, pa.scalar([], classes.type), classes)
        index = with_classes(index.drop_columns(_CLASSES + label), label, emptied)
    return index


def replaced(index: pa.Table, name: str, values: Any) -> pa.Table:
    """Returns the index with the values of one column replaced."""
    field = SCHEMA.field(name)
    return index.set_column(SCHEMA.get_field_index(name), field, pa.array(values, field.type))


def origins(file_number: int | arrays.Ints, lines: arrays.Ints) -> arrays.Ints:
    """Returns numbers that sort as the input does: the file in the high bits, the line below."""
    return lines + (file_number % 2**_FILE_BITS << _LINE_BITS)


def line_of(origin: _Origins) -> _Origins:
    """Returns the line of the file on which a row starts."""
    return origin % 2**_LINE_BITS


def file_of(origin: _Origins) -> _Origins:
    """Returns the number of a row's file."""
    return origin >> _LINE_BITS
