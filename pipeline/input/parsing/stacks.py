"""Treats short columns of one spelling as one long column, so that a wide table takes few calls."""

import collections
import itertools
from collections.abc import Iterator, Mapping

import pyarrow as pa

from pipeline.input import parsing
from pipeline.input.parsing.parsed import Parsed
from pipeline.runtime.batching import batched_by_bytes
from transforms.columns import arrays
from transforms.columns.spelling import Column

_STACK_BYTES = 2**19
"""A stack of this size stays in the processor's cache."""

Stack = tuple[pa.Array, Column, dict[str, slice]]
"""The values of some columns end to end, their spelling, and the rows that each column has."""


def stacked(columns: Mapping[str, pa.Array], spellings: Mapping[str, Column]) -> Iterator[Stack]:
    """Yields stacks that together hold all the columns."""
    alike = collections.defaultdict(list)
    for name, values in columns.items():
        alike[values.type, spellings[name].model_dump_json()].append(name)
    for names in alike.values():
        for batch in batched_by_bytes(
            names, lambda name: columns[name].get_total_buffer_size(), _STACK_BYTES
        ):
            parts = [columns[name] for name in batch]
            bounds = itertools.pairwise(itertools.accumulate(map(len, parts), initial=0))
            rows = {name: slice(*span) for name, span in zip(batch, bounds, strict=True)}
            yield (
                parts[0] if len(parts) == 1 else pa.concat_arrays(parts),
                spellings[batch[0]],
                rows,
            )


def parse_numbers(cells: pa.Table, spellings: Mapping[str, Column]) -> dict[str, Parsed]:
    """Parses those of some columns that have one number, as text, in each cell."""
    text = {
        name: arrays.flat(cells[name])
        for name, spelling in spellings.items()
        if spelling.column_type.is_number
        and not spelling.row_shape
        and cells[name].type == pa.string()
    }
    by_name = {}
    for values, spelling, rows_by_name in stacked(text, spellings):
        parsed = parsing.parse(values, spelling)
        faults = {reason: rows for reason, rows in parsed.faults.items() if rows.any()}
        for name, rows in rows_by_name.items():
            own_faults = {reason: is_faulty[rows] for reason, is_faulty in faults.items()}
            by_name[name] = Parsed(parsed.values[rows], own_faults)
    return by_name
