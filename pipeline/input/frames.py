"""Tables that are in memory already: those of pandas, Polars and Arrow."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.config.input import Input
from pipeline.errors import ConfigError, DataError
from pipeline.input.arrow_types import is_unnamed_index, plain
from pipeline.input.structs import flattened, with_chats_as_json
from transforms.columns.spelling import Conventions


def is_frame(value: object) -> bool:
    """Whether a value is an in-memory table, that is, has Arrow's stream interface."""
    return hasattr(value, "__arrow_c_stream__")


def tables_of(frame: Any) -> Iterator[pa.Table]:
    """Yields a frame's rows a batch at a time, in the types that a file's reader gives."""
    if not is_frame(frame):
        raise ConfigError(
            f"Expected a table of pandas, Polars or Arrow, not a {type(frame).__name__}."
        )
    try:
        batches = pa.RecordBatchReader.from_stream(_with_chats_as_json(frame))
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        reasons = ". ".join(map(str, error.args)).rstrip(".")
        raise DataError(
            f"The table cannot be read: {reasons}. Give each column one type that Arrow has."
        ) from None
    for name, count in Counter(batches.schema.names).most_common(1):
        if count > 1:
            raise DataError(f"The table has {count} columns called {name!r}. Rename them.")
    has_rows = False
    for batch in filter(len, batches):
        has_rows = True
        kept_names = [name for name in batch.schema.names if not is_unnamed_index(name)]
        table = flattened(pa.table(batch.select(kept_names)))
        columns = zip(table.column_names, table.columns, strict=True)
        plain_columns = {name: plain(name, column.chunk(0)) for name, column in columns}
        yield pa.table(plain_columns, metadata=batches.schema.metadata)
    if not has_rows:
        raise DataError("The table has no rows.")


def _with_chats_as_json(frame: Any) -> Any:
    """Only pandas holds Python's own lists, in columns of objects."""
    if not hasattr(frame, "select_dtypes") or not frame.columns.is_unique:
        return frame
    frame = frame.copy(deep=False)
    for name in frame.columns[frame.dtypes == np.dtype(object)]:
        present = frame[name].dropna()
        if len(present) and isinstance(present.iloc[0], list | tuple | np.ndarray):
            values = frame[name].tolist()
            if (converted := with_chats_as_json(values)) is not values:
                frame[name] = converted
    return frame


def write_parquet(frame: Any, path: str) -> None:
    """Saves a frame as a Parquet file."""
    tables = tables_of(frame)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first, row_group_size=2**16)
        for table in tables:
            writer.write_table(table, row_group_size=2**16)


def as_input(frame: Any, options: Input, folder: str) -> Input:
    """Saves a frame in a folder, and returns the options to read it with.

    Of the config's options for files, only the ones about single values still apply.
    """
    write_parquet(frame, path := f"{folder}/data.parquet")
    kept_options = options.model_dump(
        include={*Conventions.model_fields, "max_rejected", "limit"}, exclude_unset=True
    )
    return Input(files=(path,), format="parquet", **kept_options)
