"""Looks at a sample of each split. The first rows of a shuffled split are a uniform one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from pipeline.context import Context
from pipeline.fit.result import Fitted
from pipeline.formats.display import rows_of
from pipeline.output.manifest import Baseline
from pipeline.output.publishing import swap
from pipeline.prepare.result import Bucket, Prepared
from pipeline.report.baseline import baseline_of, since
from pipeline.report.cards import Card, cards
from pipeline.report.findings import findings
from pipeline.report.references import differences
from pipeline.report.sample import ROWS, Sample, train_of
from pipeline.report.sentinels import sentinels
from pipeline.report.spellings import spellings
from pipeline.report.whole_output import with_earlier
from pipeline.shapes.base import Shape

_BUCKETS, _SHOWN_ROWS, _SHOWN_ITEMS = 8, 4, 30


@dataclass(frozen=True)
class Profile:
    """What the samples add to the manifest and the report."""

    baseline: Baseline
    warnings: list[str]
    cards: list[Card]
    rows: list[dict[str, Any]]


def profile(fitted: Fitted, context: Context, prepared: Prepared) -> Profile:
    """Applies the graph to the samples, and compares them with train and with any earlier data."""
    plan = context.plan.with_precision(fitted.precision)
    graph, features = fitted.graph(context), fitted.features
    samples, tables = {}, {}
    for split, buckets in prepared.shuffled.items():
        table = tables[split] = _first_rows(
            buckets, min(ROWS, fitted.batch_rows), plan.config.shape
        )
        samples[split] = Sample.of(table, fitted.transform(split, context)(table), plan)
    drawn = samples
    if context.staging.append:
        earlier, added = swap.appended_to(context.staging), prepared.split_counts.records
        drawn = dict(with_earlier(samples, added, earlier, context.staging.output))
        if not samples:
            return Profile(earlier.baseline, [], cards(drawn, features, plan, graph.assets), [])
    baseline = baseline_of(samples, features, plan)
    train = train_of(samples, plan)
    warnings = [
        *differences(tables, samples, features, plan, graph.assets),
        *findings(baseline, samples, features, plan),
        *sentinels(train, plan),
        *spellings(samples, features, plan, graph.assets),
    ]
    if plan.config.transform_from:
        baseline = swap.finished(plan.config.transform_from).baseline
        warnings = [*since(baseline, samples, features), *warnings]
    shown = rows_of(train.features, min(train.rows, _SHOWN_ROWS), _SHOWN_ITEMS)
    return Profile(baseline, warnings, cards(drawn, features, plan, graph.assets), shown)


def _first_rows(buckets: Sequence[Bucket], rows: int, shape: Shape) -> pa.Table:
    tables: list[pa.Table] = []
    for bucket in buckets[:_BUCKETS]:
        wanted = rows - sum(map(len, tables))
        if wanted > 0:
            records = bucket.read()[:wanted]
            rows_found = shape.each_row_once(records) if shape.gathers else records.values
            tables.append(rows_found[:wanted])
    return pa.concat_tables(tables).combine_chunks()
