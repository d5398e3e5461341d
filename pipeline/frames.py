"""Tables that are in memory already: those of pandas, Polars, Arrow and DuckDB."""

from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.errors import ConfigError, DataError


def is_frame(value: object) -> bool:
    """Whether it has Arrow's stream interface."""
    return hasattr(value, "__arrow_c_stream__")


def batches_of(frame: Any) -> pa.RecordBatchReader:
    """Returns a frame's rows."""
    if not is_frame(frame):
        raise ConfigError(
            f"`data` takes a table of pandas, Polars or Arrow, not a {type(frame).__name__}."
        )
    try:
        return pa.RecordBatchReader.from_stream(frame)
    except (pa.ArrowException, ValueError) as error:
        reasons = ". ".join(map(str, error.args))
        raise DataError(
            f"The table cannot be read: {reasons}. Give each column one type."
        ) from None


def write_parquet(frame: Any, path: str) -> None:
    """Saves a frame, a batch at a time."""
    batches = batches_of(frame)
    with pq.ParquetWriter(path, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch, row_group_size=2**16)
