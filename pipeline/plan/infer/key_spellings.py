"""Finds keys that would match a side table's but for their spelling, as `a7` does `A7`."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.model import Config
from pipeline.input import parsing
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.plan.infer.guess import RARE, typed
from pipeline.rows import words
from transforms.columns.spelling import Column

_MAX_LISTED = 100


def of(
    name: str, cells: pa.Array, config: Config, side_cells: pa.Array, side_column: Column
) -> Iterator[Finding]:
    """Yields a stop if some of the input's sampled keys are other spellings of a side table's."""
    if not pa.types.is_string(cells.type):
        return
    column = typed(config.columns.get(name, Column()), "string")
    ours, theirs = _keys(cells, column.under(config.input)), _keys(side_cells, side_column)
    unmatched = ours.filter(pc.invert(pc.is_in(ours, theirs)))
    meant = theirs.take(pc.index_in(_loosely(unmatched), _loosely(theirs)))
    near, meant = unmatched.filter(meant.is_valid()), meant.drop_null()
    if len(near) <= RARE * len(ours):
        return
    replace = dict(sorted(zip(near.to_pylist(), meant.to_pylist(), strict=True)))
    merging = advice.for_spelling(name, column.changed(replace=column.replace | replace))
    yield Finding(
        "key_spellings",
        f"In {len(near):,} of {len(ours):,} sampled rows, {name!r} is spelt otherwise than the side"
        f" table's key, as {near[0].as_py()!r} is for {meant[0].as_py()!r}. Those rows would have"
        " no match. The join's `key` may be a derived column, such as one in `upper`.",
        {"If they are the same keys": merging} if len(replace) <= _MAX_LISTED else {},
        (name,),
    )


def _keys(cells: pa.Array, column: Column) -> pa.StringArray:
    raw = parsing.raw_column("", column)
    keys = raw.cleaned(parsing.parse(cells, column).values)
    return keys.filter(~raw.is_missing(keys))


def _loosely(keys: pa.StringArray) -> pa.StringArray:
    bare = pc.replace_substring_regex(words.without_spelling(keys), r"([\pL\d])[ _.-]+", r"\1")
    return pc.ascii_ltrim(bare, "0")
