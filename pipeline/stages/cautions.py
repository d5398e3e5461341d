"""Warnings that the job's exact counts give cause for."""

import math
from collections.abc import Iterator, Sequence

from pipeline.output import layout
from pipeline.plan import Plan
from pipeline.stages import rejects
from pipeline.stages.census import Census
from pipeline.stages.graph import Graph
from pipeline.stages.lengths import Lengths
from pipeline.stages.tally import Tally
from pipeline.stages.write import Shard

_IMBALANCE = 10


def on_rows(plan: Plan, tally: Tally, census: Census, overlap: dict[str, int]) -> Iterator[str]:
    if tally.rows["rejected"]:
        yield f"{rejects.describe(tally)} They are listed under {layout.REJECTED}/."
    dealt = census.records if plan.config.group else census.rows
    divided = sum(dealt[name] for name in plan.config.split.shares)
    for name in plan.expected_splits:
        asked = plan.config.split.shares.get(name)
        if not census.rows[name] and (asked or name != plan.train):
            yield f"The split {name!r} has no rows."
        elif asked and _is_far(dealt[name], divided, asked):
            yield (
                f"The split {name!r} has {dealt[name] / divided:.1%} of the rows, and"
                f" {asked:.1%} were asked for. Many rows may share a key or a time."
            )
    for name, rows in sorted(overlap.items()):
        yield (
            f"{rows:,} of {census.rows[name]:,} rows of {name!r} also occur in {plan.train!r}."
            " `dedupe: true` removes them."
        )


def on_classes(plan: Plan, census: Census, graph: Graph) -> Iterator[str]:
    if census.has_classes and (counts := census.class_counts(plan.train)):
        rarest, commonest = (pick(counts, key=counts.__getitem__) for pick in (min, max))
        is_named = plan.label and "classes" in graph.features[plan.label.name]["fitted"]
        if counts[rarest] * _IMBALANCE < counts[commonest] and (is_named or len(counts) == 2):
            yield (
                f"The classes are imbalanced: {plan.train!r} has {counts[commonest]:,} of"
                f" {commonest!r} and {counts[rarest]:,} of {rarest!r}. Train with"
                " `Dataset.class_weights`, and do not judge by accuracy alone."
            )
    fitted = plan.label and not plan.config.transform_from
    if fitted and plan.label and "classes" in graph.features[plan.label.name]["fitted"]:
        seen = len(census.class_counts(plan.train))
        if unseen := census.class_order(plan.train)[seen:]:
            yield (
                f"The label has {len(unseen):,} classes that {plan.train!r} lacks:"
                f" {', '.join(map(repr, unseen[:5]))}. The column's `replace` can merge spellings."
            )


def on_cuts(shards: Sequence[Shard]) -> Iterator[str]:
    total = sum(shard.rows for shard in shards)
    for name, rows in sorted((+Lengths.merge(shard.lengths for shard in shards).cut).items()):
        yield f"Feature {name!r} was cut in {rows:,} of {total:,} rows. Raise its `max_length`."


def _is_far(rows: int, total: int, share: float) -> bool:
    """Whether a count is off by a fifth, and by more than chance would have it."""
    spread = math.sqrt(total * share * (1 - share))
    return abs(rows - total * share) > max(0.2 * total * min(share, 1 - share), 4 * spread, 1)
