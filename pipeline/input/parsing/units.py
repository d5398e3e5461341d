"""Numbers with a unit: `$1,011.50`, `3,20 €`, `3.5%`, and typed durations and times of day."""

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input.parsing.strings import present
from transforms.columns import arrays
from transforms.columns.spelling import LOSS, ZERO, Column, unit_patterns

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def is_span(kind: pa.DataType) -> bool:
    """Whether a type holds durations, or times since midnight."""
    return bool(pa.types.is_duration(kind) or pa.types.is_time(kind))


def bare(cells: pa.Array, column: Column) -> tuple[pa.Array, Column]:
    """Returns the cells without their unit, and the `Column` that describes those cells.

    Durations and times of day become seconds.
    """
    if is_span(cells.type):
        ticks = cells.view(pa.int32() if cells.type.bit_width == 32 else pa.int64())
        return pc.divide(ticks.cast(pa.float64(), safe=False), PER_SECOND[cells.type.unit]), column
    if not column.unit or arrays.is_numeric(cells):
        return cells, column
    number = text = present(cells, column)
    for pattern in unit_patterns(column.unit):
        number = pc.replace_substring_regex(number, pattern, r"\1")
    has_unit = pc.not_equal(number, text)
    number = pc.replace_substring_regex(number, LOSS, r"-\1")
    if column.unit == "%":
        # A bare 3.5 could mean 3.5% or 350%, so any bare number but 0 is made unreadable.
        is_clear = pc.or_(has_unit, pc.match_substring_regex(text, ZERO))
        number = pc.binary_join_element_wise(number, pc.if_else(is_clear, "e-2", "%"), "")
    only_unit = arrays.mask(pc.equal(number, ""))
    return pc.if_else(only_unit, text, number), column.changed(unit=None, replace={})
