"""Summarises one bucket of train for each feature that is fitted."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline import arrays
from pipeline.parsing import raw
from transforms import tensors
from transforms.columns import as_numbers
from transforms.features import Feature, leaders
from transforms.graph import apply_prefix, text_of
from transforms.lazy import tf
from transforms.ops.text import TextOp
from transforms.summaries import Numbers

QUANTILE_BUCKETS = 256
"""Buckets are uniform samples, so those after the first 4 GB would add cost and no accuracy."""

NUMBERS = pa.schema(
    {
        **dict.fromkeys(["feature", "channel", "bucket", "count", "unusable"], pa.int64()),
        **dict.fromkeys(["mean", "squares", "low", "high"], pa.float64()),
        **dict.fromkeys(["points", "weights"], pa.list_(pa.float64())),
    }
)
Share = Callable[[int | None], int | None]
"""Gives a bucket's part of a sample of some rows of train. None means all rows."""

TOKENS = pa.schema({"feature": pa.int64(), "token": pa.string(), "count": pa.int64()})


def numbers(table: pa.Table, bucket: int, features: Sequence[Feature]) -> pa.Table:
    rows = [
        {"feature": index, "channel": channel, "bucket": bucket, **vars(summary)}
        for index, feature in enumerate(features)
        if feature.needs in ("moments", "quantiles")
        for channel, summary in enumerate(_numbers(table, bucket, feature))
    ]
    return pa.Table.from_pylist(rows, NUMBERS)


def merged_numbers(table: pa.Table) -> list[Numbers]:
    """Merges one feature's rows of `NUMBERS` in bucket order, for each of its channels."""
    fields = [field.name for field in dataclasses.fields(Numbers)]
    table = table.sort_by([("channel", "ascending"), ("bucket", "ascending")])
    return [
        Numbers.merge([Numbers(**row) for row in table[start:stop].select(fields).to_pylist()])
        for start, stop in itertools.pairwise(arrays.runs(table["channel"].to_numpy()))
    ]


def tokens(table: pa.Table, features: Sequence[Feature], share: Share) -> pa.Table:
    """Counts each vocabulary's tokens, under the index of the first feature that uses it."""
    counts = [TOKENS.empty_table()]
    for feature, index in zip(features, leaders(features), strict=True):
        if feature.needs == "counts":
            values = arrays.items_of(table[feature.column.name])
            if isinstance(op := feature.selector, TextOp):
                counts += _words(values[: share(op.sample_rows())], index, feature, op)
            else:
                counts.append(_tokens(values, index, feature))
    return pa.concat_tables(counts)


def merged_tokens(table: pa.Table) -> pa.Table:
    """Adds up one feature's rows of `TOKENS`."""
    distinct = arrays.flat(table["token"].dictionary_encode())
    sums = np.bincount(distinct.indices.to_numpy(), table["count"].to_numpy()).astype(np.int64)
    return pa.table([pa.repeat(table["feature"][0], len(sums)), distinct.dictionary, sums], TOKENS)


def _numbers(table: pa.Table, bucket: int, feature: Feature) -> Iterator[Numbers]:
    items, channels = arrays.items_of(table[feature.column.name]), feature.channels or 1
    numbers, present = items.to_numpy(), ~raw.missing(items)
    quantiles = feature.needs == "quantiles" and bucket < QUANTILE_BUCKETS
    for channel in range(channels):
        values = numbers[channel::channels][present[channel::channels]]
        if feature.prefix:
            values = apply_prefix(feature, as_numbers([tf.constant(values)])).numpy()[0]
        yield Numbers.of(values.astype(np.float64), present=len(values), quantiles=quantiles)


def _words(texts: pa.Array, index: int, feature: Feature, op: TextOp) -> list[pa.Table]:
    if not len(texts):
        return []
    words, counts = op.count(text_of(feature, tensors.from_arrow(texts, feature.column.spec)))
    words, counts = pa.array(words.numpy(), pa.string()), np.asarray(counts, np.int64)
    table = pa.table([pa.repeat(index, len(counts)), words, counts], TOKENS)
    return [table.filter(~raw.missing(words))]


def _tokens(values: pa.Array, index: int, feature: Feature) -> pa.Table:
    values = values.dictionary_encode()
    counts = np.bincount(values.indices.to_numpy(), minlength=len(values.dictionary))
    distinct = raw.categories(raw.cleaned(values.dictionary, feature.column))
    if feature.fill is not None:
        distinct = pc.if_else(raw.missing(distinct), str(feature.fill), distinct)
    table = pa.table([pa.repeat(index, len(counts)), distinct, counts], TOKENS)
    return table.filter(~raw.missing(distinct))
