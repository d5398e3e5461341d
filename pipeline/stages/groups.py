"""The config's `group`. It runs before splitting, which then deals out whole groups."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np

from pipeline.errors import DataError
from pipeline.plan import Plan
from pipeline.stages import nesting
from pipeline.stages.chunk import Chunk
from pipeline.stages.context import Context
from pipeline.stages.nesting import Runs
from pipeline.stages.tally import Tallied, Tally


def group(runs: Runs, context: Context) -> Iterator[Chunk | Tallied]:
    options = context.plan.config.group
    assert options
    starts, lengths = runs.bounds[:-1], np.diff(runs.bounds)
    if cut := int(np.maximum(lengths - options.max_rows, 0).sum()):
        if options.too_long == "refuse":
            start = starts[lengths.argmax()]
            raise DataError(
                f"{runs.lines(start, start + 1)} are in a group of {lengths.max():,} rows. Raise"
                f" `group.max_rows` from {options.max_rows:,}, or set `group.too_long: cut`."
            )
        warning = (
            f"Groups were cut to their first {options.max_rows:,} rows. The rest count as filtered."
        )
        yield beam.pvalue.TaggedOutput("tally", Tally(Counter(filtered=cut), warnings=[warning]))
    stops = starts + np.minimum(lengths, options.max_rows)
    yield from nesting.chunks_of(runs, starts, stops, _facts(runs, context.plan), context)


def _facts(runs: Runs, plan: Plan) -> dict[str, Any]:
    """Returns what decides each group's split. Its time is that of its latest row."""
    split, ledger, starts = plan.config.split, runs.ledger, runs.bounds[:-1]
    if split.key:
        runs.check_constant(ledger["rank"], "differ in `split.key`. Take the key from `group.by`.")
    if split.method == "stratified":
        runs.check_constant(ledger["stratum"], "in two classes. Use `split.method: random`.")
    runs.check_constant(ledger["split"], f"{split.column!r} puts them in two splits.")
    ranks = ledger["rank" if split.key or split.method == "time" else "group0"].to_numpy()
    return {
        "row": np.minimum.reduceat(ledger["row"].to_numpy(), starts),
        "rank": np.maximum.reduceat(ranks, starts),
        **{
            name: ledger[name].take(starts)
            for name in ("split", "stratum")
            if name in ledger.column_names
        },
    }
