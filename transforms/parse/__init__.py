"""The parsers in TensorFlow, for SQL's casts and for a served model that takes a file's cells.

A property test checks that these parsers agree with the job's Arrow parsers. A cell that only the
Arrow parsers can read is an error here.
"""

from collections.abc import Callable

from transforms.columns.base import Parser
from transforms.columns.spelling import Column
from transforms.lazy import Tensor, tf
from transforms.parse import lists, numbers, times
from transforms.parse.text import ParsedTensor


def _unchanged(cells: Tensor, column: Column) -> ParsedTensor:
    """Returns the cells as they are. The graph trims them, and applies `missing` and `replace`."""
    return ParsedTensor(cells, tf.zeros_like(cells, tf.bool))


_PARSERS: dict[Parser, Callable[[Tensor, Column], ParsedTensor]] = {
    "float": numbers.floats,
    "float64": numbers.float64s,
    "int": numbers.ints,
    "bool": numbers.bools,
    "time": times.timestamps,
    "text": _unchanged,
    "bytes": _unchanged,
}


def parse(cells: Tensor, column: Column) -> ParsedTensor:
    """Parses a vector of cells into a raw tensor."""
    if column.row_shape:
        return lists.lists(cells, column, parse)
    values, faulty = _PARSERS[column.column_type.parser](cells, column)
    return ParsedTensor(column.column_type.from_exact(values), faulty)


def raw_tensor(cells: Tensor, name: str, column: Column) -> Tensor:
    """Returns a column's raw tensor. A cell that cannot be read fails the request."""
    values, faulty = parse(cells, column)
    kind = f"a list of {column.type}" if column.row_shape else column.type
    message = f"Column {name!r} has a cell that cannot be read as {kind}:"
    checked = tf.debugging.Assert(~tf.reduce_any(faulty), [message, cells[faulty][:1]])
    with tf.control_dependencies([checked]):
        return tf.nest.map_structure(tf.identity, values, expand_composites=True)
