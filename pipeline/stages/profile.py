"""Looks at a sample of each split. The first rows of a shuffled split are a uniform one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import pyarrow as pa

from pipeline.output import swap
from pipeline.profile.baseline import Baseline, baseline_of, since
from pipeline.profile.cards import Card, cards
from pipeline.profile.findings import findings
from pipeline.profile.sample import ROWS, Sample
from pipeline.records.display import rows_of
from pipeline.stages.context import Context
from pipeline.stages.graph import Graph
from pipeline.stages.nesting import own_rows
from pipeline.stages.shuffle import Bucket

_BUCKETS, _SHOWN_ROWS, _SHOWN_ITEMS = 8, 4, 30


@dataclass(frozen=True)
class Profile:
    baseline: Baseline
    warnings: list[str]
    cards: list[Card]
    rows: list[dict[str, Any]]


class TakeProfile(beam.PTransform):
    """Turns buckets into one `Profile`."""

    def __init__(self, context: Context, graph: beam.PCollection) -> None:
        super().__init__()
        self._context, self._graph = context, graph

    def expand(self, buckets: beam.PCollection) -> beam.PCollection:
        first = buckets | beam.Filter(lambda bucket: bucket.index < _BUCKETS)
        return self._graph | beam.Map(profile, self._context, beam.pvalue.AsIter(first))


def profile(graph: Graph, context: Context, buckets: Iterable[Bucket]) -> Profile:
    plan = context.plan
    samples = {
        split: Sample.of(table, graph.load().apply(table), plan)
        for split, table in _first_rows(buckets, min(ROWS, graph.batch_rows)).items()
    }
    baseline = baseline_of(samples, graph.features, plan)
    warnings = list(findings(baseline, samples, graph.features, plan))
    if plan.config.transform_from:
        baseline = swap.finished(plan.config.transform_from)["baseline"]
        warnings = [*since(baseline, samples, graph.features), *warnings]
    first = samples.get(plan.train) or next(iter(samples.values()))
    shown = rows_of(first.features, min(first.rows, _SHOWN_ROWS), _SHOWN_ITEMS)
    return Profile(
        baseline,
        warnings,
        cards(samples, graph.features, plan, f"{graph.load().path}/assets"),
        shown,
    )


def _first_rows(buckets: Iterable[Bucket], rows: int) -> dict[str, pa.Table]:
    tables: dict[str, list[pa.Table]] = {}
    for bucket in sorted(buckets, key=lambda bucket: (bucket.split, bucket.index)):
        if (wanted := rows - sum(map(len, tables.setdefault(bucket.split, [])))) > 0:
            tables[bucket.split].append(own_rows(bucket.parcel.table()[:wanted])[:wanted])
    return {split: pa.concat_tables(parts).combine_chunks() for split, parts in tables.items()}
