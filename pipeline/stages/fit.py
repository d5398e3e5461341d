"""Fits the features on train's buckets."""

import itertools
import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import apache_beam as beam
import numpy as np
import pyarrow as pa

from pipeline import arrays
from pipeline.errors import DataError
from pipeline.spool import Parcel, Spool
from pipeline.stages import summarise
from pipeline.stages.census import Census
from pipeline.stages.context import Context
from pipeline.stages.exchange import Exchange, for_each_part, with_parts
from pipeline.stages.nesting import own_rows
from pipeline.stages.shuffle import Bucket, bucket_counts
from transforms.features import Feature
from transforms.fitting import FitError, Fitting

_FEATURE_PARTS = 32
_BUCKETS_PER_TOKEN_PART = 16


@dataclass(frozen=True)
class Fit:
    """One fitted feature, light enough for a side input."""

    name: str
    values: dict[str, Any]
    assets: dict[str, Parcel]
    warnings: list[str]


class FitFeatures(beam.PTransform):
    """Returns a `Fit` for each feature that has a summary.

    Token counts are added up by hash and cut to `top_k` there. Only what may enter a vocabulary
    reaches the worker that writes it.
    """

    def __init__(self, context: Context, census: beam.PCollection) -> None:
        super().__init__()
        self._context, self._census = context, census

    def expand(self, buckets: beam.PCollection) -> beam.PCollection:
        context, census = self._context, beam.pvalue.AsSingleton(self._census)
        summaries = buckets | beam.FlatMap(summaries_of, context, census).with_outputs(
            "tokens", main="numbers"
        )
        numbers = (
            summaries.numbers
            | "Numbers by feature" >> Exchange(context)
            | for_each_part(fit_numbers, context)
        )
        tokens = (
            summaries.tokens
            | "Tokens by hash" >> Exchange(context)
            | for_each_part(select_tokens, context)
            | "Tokens by feature" >> Exchange(context)
            | for_each_part(fit_tokens, context, census)
        )
        return (numbers, tokens) | beam.Flatten()


def summaries_of(
    bucket: Bucket, context: Context, census: Census
) -> Iterator[pa.Table | beam.pvalue.TaggedOutput[Literal["tokens"], pa.Table]]:
    plan = context.plan
    if bucket.split != plan.train:
        return
    table = own_rows(bucket.parcel.table())
    yield _by_feature(summarise.numbers(table, bucket.index, plan.features))
    buckets = bucket_counts(census, context)[plan.train]

    def share(rows: int | None) -> int | None:
        return None if rows is None else rows // buckets + (bucket.index < rows % buckets)

    tokens = summarise.tokens(table, plan.features, share)
    spread = math.ceil(buckets / _BUCKETS_PER_TOKEN_PART)
    parts = tokens["feature"].to_numpy()
    if spread > 1:
        hashes = map(zlib.crc32, tokens["token"].cast(pa.binary()).to_pylist())
        parts = parts + np.fromiter(hashes, np.int64, len(tokens)) % spread
    yield beam.pvalue.TaggedOutput(
        "tokens", with_parts(tokens, parts % max(spread, _FEATURE_PARTS))
    )


def select_tokens(table: pa.Table, context: Context) -> Iterator[pa.Table]:
    selected = [
        feature.selector.select(summarise.merged_tokens(rows))
        for feature, rows in _each_feature(table, context)
    ]
    yield _by_feature(pa.concat_tables(selected))


def fit_tokens(table: pa.Table, context: Context, census: Census) -> Iterator[Fit]:
    for feature, rows in _each_feature(table, context):
        fitting = Fitting(feature.name, counts=rows, rows=census.rows[context.plan.train])
        yield fit(feature, [fitting], context.spool)


def fit_numbers(table: pa.Table, context: Context) -> Iterator[Fit]:
    for feature, rows in _each_feature(table, context):
        fittings = [Fitting(feature.name, numbers) for numbers in summarise.merged_numbers(rows)]
        yield fit(feature, fittings, context.spool)


def fit(feature: Feature, channels: Sequence[Fitting], spool: Spool) -> Fit:
    try:
        fitted = [feature.fit(one) for one in channels]
    except FitError as error:
        raise DataError(str(error)) from None
    fitting = Fitting.of_channels(fitted) if feature.channels else fitted[0]
    assets = {name: spool.put_bytes(data) for name, data in fitting.assets.items()}
    return Fit(feature.name, fitting.values, assets, fitting.warnings)


def _by_feature(table: pa.Table) -> pa.Table:
    return with_parts(table, table["feature"].to_numpy() % _FEATURE_PARTS)


def _each_feature(table: pa.Table, context: Context) -> Iterator[tuple[Feature, pa.Table]]:
    indices = table["feature"].to_numpy()
    order = np.argsort(indices, kind="stable")
    table, bounds = table.take(order), arrays.runs(indices[order])
    for start, stop in itertools.pairwise(bounds):
        yield context.plan.features[indices[order[start]]], table[start:stop]
