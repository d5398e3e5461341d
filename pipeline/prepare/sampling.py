"""Draws the rows of train that `sample` keeps. The others still count in Check and Fit."""

from collections.abc import Iterator

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.shapes.base import Records
from pipeline.plan.context import PrepareContext
from pipeline.plan.prepare_plan import PreparePlan
from pipeline.prepare.result import Bucket
from pipeline.prepare.row_counts import RowCounts
from pipeline.rows import hashing
from pipeline.runtime import checked
from transforms.columns import arrays
from transforms.sql.evaluating import table_with_derived

FACTOR, _IS_KEPT = "\0weight factor", "\0is kept"
"""Columns beside the raw values. A row's weight is multiplied by its `FACTOR`."""


def with_factors(inputs: pa.Table, parsed: pa.Table, plan: PreparePlan) -> pa.Table:
    """Adds to freshly parsed rows the factor that each would have in train."""
    if not plan.sample:
        return inputs
    is_sampled = np.ones(len(inputs), bool)
    if condition := plan.sampled_rows:
        is_sampled = table_with_derived(parsed, [condition])[condition.name].to_numpy() == 1
    return inputs.append_column(FACTOR, [np.where(is_sampled, 1 / plan.sample.keep, 1)])


def with_draws(values: pa.Table, index: pa.Table, plan: PreparePlan) -> pa.Table:
    """Marks the rows to keep, once they have their splits. A row's own hash decides."""
    if not plan.sample:
        return values
    positions = index["position"].to_numpy()
    is_train = arrays.mask(pc.equal(index["split"], plan.train))
    factors, is_kept = np.ones(len(values)), np.zeros(len(values), np.int64)
    factors[positions] = np.where(is_train, values[FACTOR].to_numpy()[positions], 1)
    hashes, copies = index["id0"].to_numpy(), index["copy"].to_numpy()
    shares = (hashing.draw(hashes, plan.seed, hashing.SAMPLE_SALT, copies) >> np.uint64(11)) / 2**53
    is_kept[positions] = shares * factors[positions] < 1
    values = values.drop_columns(FACTOR).append_column(FACTOR, [factors])
    return values.append_column(_IS_KEPT, [is_kept])


class KeepSample(beam.PTransform):
    """Takes one list of buckets. Returns the list of their kept rows, and the `RowCounts`."""

    def __init__(self, context: PrepareContext) -> None:
        super().__init__()
        self._context = context

    @beam.typehints.no_annotations
    def expand(self, buckets: beam.PCollection) -> tuple[beam.PCollection, beam.PCollection]:
        each = buckets | checked.Start() | checked.FlatMap(_each) | checked.Spread()
        outputs = each | checked.FlatMap(kept_rows, self._context)
        counts = outputs | checked.OfType(RowCounts) | checked.Combine(RowCounts.merge)
        return outputs | checked.OfType(Bucket) | checked.ToList(), counts


def kept_rows(bucket: Bucket, context: PrepareContext) -> Iterator[Bucket | RowCounts]:
    """Yields a bucket's kept rows, if it has any, and the count of the others."""
    if bucket.split != context.plan.train:
        yield bucket
        return
    records = bucket.read()
    is_kept = records.values[_IS_KEPT].to_numpy() == 1
    yield RowCounts(sampled_out=int(records.own_rows[~is_kept].sum()))
    if is_kept.any():
        kept = Records(records.values.filter(is_kept), records.own_rows[is_kept])
        yield Bucket.of(bucket.split, bucket.index, kept, context.scratch)


def _each(buckets: list[Bucket]) -> Iterator[Bucket]:
    return iter(buckets)
