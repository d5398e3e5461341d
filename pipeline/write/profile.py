"""Profiles each split from its first rows, which are a uniform sample after the shuffle."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.config.shapes.base import Shape
from pipeline.fit.result import Fitted
from pipeline.messages.display import rows_of
from pipeline.messages.findings import Finding
from pipeline.output.manifest import Baseline
from pipeline.plan.context import GraphContext
from pipeline.plan.plan import Plan
from pipeline.prepare.result import Bucket, Prepared
from pipeline.write.report.baseline import baseline_of, since
from pipeline.write.report.cards import Card, cards
from pipeline.write.report.findings import findings
from pipeline.write.report.references import differences
from pipeline.write.report.sample import ROWS, Samples, SplitSample, train_of
from pipeline.write.report.spellings import spellings
from transforms.features.stored import StoredFeatures

_SHOWN_ROWS, _SHOWN_ITEMS = 4, 30

_SPREAD_BUCKETS, _BUCKETS = 20, 3
"""Bounds the memory of a sample of large rows. Ordinary rows fill a sample from one bucket."""


@dataclass(frozen=True)
class Profile:
    """What the samples add to the manifest and the report."""

    baseline: Baseline
    findings: list[Finding]
    cards: list[Card]
    rows: list[dict[str, Any]]


def samples_of(
    fitted: Fitted, context: GraphContext, prepared: Prepared
) -> tuple[dict[str, pa.Table], Samples]:
    """Returns each split's first raw rows, and the same rows with their features."""
    plan, rows = context.plan.with_precision(fitted.precision), min(ROWS, fitted.batch_rows)
    tables = {
        split: (_spread_rows if plan.config.scores else _first_rows)(buckets, rows, plan.shape)
        for split, buckets in prepared.shuffled.items()
    }
    return tables, {
        split: SplitSample.of(table, fitted.transform(split, context)(table), plan)
        for split, table in tables.items()
    }


def _drift_since_refitted(
    samples: Samples, features: StoredFeatures, plan: Plan, context: GraphContext
) -> list[Finding]:
    """A bad day that is in all splits alike shows only against the output under `ids_from`."""
    earlier = context.graph_source.earlier
    changes = since(earlier.manifest.baseline, samples, features, plan) if earlier else ()
    return [finding for finding in changes if finding.code == "drift"]


def of_samples(
    tables: Mapping[str, pa.Table],
    samples: Samples,
    drawn: Samples,
    fitted: Fitted,
    context: GraphContext,
) -> Profile:
    """Compares the samples with train, and with the data that the graph was fitted on.

    Args:
        drawn: The samples that the report's charts show.
    """
    plan, features = context.plan.with_precision(fitted.precision), fitted.features
    assets = fitted.graph().assets
    charts = cards(drawn, features, plan, assets)
    if fitted.baseline and not samples:
        return Profile(fitted.baseline, [], charts, [])
    sample_baseline, train = baseline_of(samples, features, plan), train_of(samples, plan)
    noticed = [
        *(since(fitted.baseline, samples, features, plan) if fitted.baseline else ()),
        *_drift_since_refitted(samples, features, plan, context),
        *differences(tables, samples, features, plan, assets),
        *findings(sample_baseline, samples, features, plan),
        *spellings(samples, features, plan, assets),
    ]
    shown = rows_of(train.features, min(train.rows, _SHOWN_ROWS), _SHOWN_ITEMS)
    return Profile(fitted.baseline or sample_baseline, noticed, charts, shown)


def since_fitting(fitted: Fitted, context: GraphContext, prepared: Prepared) -> list[Finding]:
    """Compares a sample of new data with the data that the graph was fitted on."""
    assert fitted.baseline
    plan, samples = (
        context.plan.with_precision(fitted.precision),
        samples_of(fitted, context, prepared)[1],
    )
    return [
        *since(fitted.baseline, samples, fitted.features, plan),
        *spellings(samples, fitted.features, plan, fitted.graph().assets),
    ]


def _first_rows(buckets: Sequence[Bucket], rows: int, shape: Shape) -> pa.Table:
    tables: list[pa.Table] = []
    for bucket in buckets[:_BUCKETS]:
        wanted = rows - sum(map(len, tables))
        if wanted > 0:
            records = bucket.read()[:wanted]
            bucket_rows = shape.each_row_once(records) if shape.gathers else records.values
            tables.append(bucket_rows[:wanted])
    return pa.concat_tables(tables).combine_chunks()


def _spread_rows(buckets: Sequence[Bucket], rows: int, shape: Shape) -> pa.Table:
    """Takes evenly spaced rows. Scored rows keep their order, so the first are no sample."""
    chosen, tables = buckets[:: math.ceil(len(buckets) / _SPREAD_BUCKETS)], []
    all_records = sum(bucket.records for bucket in chosen)
    for bucket in chosen:
        records = bucket.read()
        table = shape.each_row_once(records) if shape.gathers else records.values
        count = min(math.ceil(rows * bucket.records / all_records), len(table))
        tables.append(table.take(np.linspace(0, len(table) - 1, count).astype(np.int64)))
    return pa.concat_tables(tables).combine_chunks()
