#!/usr/bin/env python3
"""The event job as an expert would script it: Polars in memory, then tfx-bsl's batch encoder.

It makes no serving graph, checks nothing, and lets events of one instant see each other.

Usage: peer_polars_events.py FOLDER OUTPUT_DIR
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pyarrow as pa
import tensorflow as tf
from tfx_bsl.coders.example_coder import RecordBatchToExamplesEncoder

HISTORY, SHARD_ROWS = 20, 50_000


def write(rows: pl.DataFrame, path: str) -> None:
    offsets = pa.array(np.arange(len(rows) + 1))
    lists = {
        column.name: column.to_arrow()
        if column.dtype == pl.List
        else pa.LargeListArray.from_arrays(offsets, column.to_numpy())
        for column in rows.rechunk()
    }
    with tf.io.TFRecordWriter(path) as writer:
        for record in RecordBatchToExamplesEncoder().encode(pa.RecordBatch.from_pydict(lists)):
            writer.write(record)


def main(source: str, output: str) -> None:
    items = pl.read_csv(f"{source}/items.csv", schema_overrides={"price": pl.Float32})
    table = pl.read_csv(f"{source}/events.csv").join(items, "item", "left").sort("user", "time")
    place, rows = pl.int_range(pl.len()).over("user"), pl.len().over("user")
    table = table.with_row_index().with_columns(
        place=place, split=pl.when(rows > 2).then((place + 3 - rows).clip(0)).otherwise(0)
    )
    windows = table.rolling("index", period=f"{HISTORY}i", closed="left").agg(seen="item")
    table = table.with_columns(windows["seen"].list.tail(table["place"]))

    train = table.filter(split=0)
    known = pl.Enum(train["category"].drop_nulls().value_counts(sort=True)["category"])
    category = pl.col("category").cast(known, strict=False).to_physical().cast(pl.Int64)
    price = (pl.col("price") - train["price"].mean()) / train["price"].std(ddof=0)
    table = table.select("split", "clicked", "item", "seen", category.fill_null(-1), price)
    del train, windows
    os.makedirs(output, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        writes = []
        for index, name in enumerate(["train", "eval", "test"]):
            own = table.filter(split=index).drop("split").sample(fraction=1, shuffle=True, seed=0)
            for number, shard in enumerate(own.iter_slices(SHARD_ROWS)):
                writes.append(pool.submit(write, shard, f"{output}/{name}-{number:05}"))
        for done in writes:
            done.result()


if __name__ == "__main__":
    main(*sys.argv[1:3])
