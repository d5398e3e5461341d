"""The public class `Dataset`."""

import contextlib
import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.config import loading
from pipeline.dataset.opened import OpenedOutput
from pipeline.errors import DataError
from pipeline.input import frames
from pipeline.input.parsing.rows import as_dict, table_of
from pipeline.runtime import held_folders
from transforms.columns import arrays
from transforms.columns.tensors import Lists


class Dataset(OpenedOutput):
    """A finished output, on a disk or on an object store.

    Wrong arguments raise a `ConfigError`, and absent or damaged data a `DataError`. Only `predict`
    and an output on S3 import Beam.
    """

    def predict(self, model: Any, rows: Any, **settings: Any) -> dict[str, np.ndarray]:
        """Scores rows as `recordmill predict` does, and returns the carried columns and answers.

        A row that would be rejected raises a `DataError`.

        Args:
            model: A Keras model, the folder of one that was exported, or None for the features.
            rows: A list of dicts, a pandas, Polars or Arrow table, or the path of some files.
            settings: Keys of the config, such as `past`, `carry` and `join`. The past may be a
                table or a list of dicts too.
        """
        if isinstance(rows, Mapping) or (isinstance(rows, Sequence) and not rows):
            raise DataError("`predict` takes a list of one or more dicts, a table, or a path.")

        from pipeline.cli import terminal
        from pipeline.launch.prediction import Prediction
        from pipeline.runtime.runners import Runner

        with (
            held_folders.temporary(held_folders.in_system_temp()) as folder,
            terminal.quiet_progress(),
            _without_temporary_paths(str(folder)),
        ):
            if model is not None and not isinstance(model, str | os.PathLike):
                self.export(model, folder / "model")
                model = folder / "model"
            if _are_rows(settings.get("past")):
                frames.write_parquet(_as_frame(settings["past"]), str(folder / "past.parquet"))
                settings["past"] = folder / "past.parquet"
            files = {} if _are_rows(rows) else {"files": rows}
            options = {"max_rejected": 0, **files, **settings.get("input", {})}
            config = loading.load(settings | {"transform_from": self.path, "input": options})
            if not files:
                config = config.changed(
                    input=frames.as_input(_as_frame(rows), config.input, str(folder))
                )
            output = str(folder / "scores")
            scores = Prediction.of(
                config, model and os.fspath(model), output, Runner.from_flags([])
            ).run()
            table = pq.read_table(output)
        messages = list(scores.warnings)
        if scores.rows.filtered or scores.rows.duplicates:
            messages.append(f"Some rows have no answer. {scores.rows.described('scored')}")
        for message in messages:
            warnings.warn(message, stacklevel=2)
        return {name: _as_numpy(arrays.flat(table[name])) for name in table.column_names}


@contextlib.contextmanager
def _without_temporary_paths(folder: str) -> Iterator[None]:
    """Takes a folder that is about to be deleted out of an error's message."""
    try:
        yield
    except DataError as error:
        message = re.sub(rf" All of them are in {re.escape(folder)}.*", "", str(error))
        message = message.replace(f"{folder}/data.parquet", "the table")
        raise DataError(message.replace(f"{folder}/past.parquet", "the past")) from None


def _are_rows(value: Any) -> bool:
    """Whether a value holds rows, and does not name files."""
    is_list = isinstance(value, Sequence) and not isinstance(value, str) and len(value) > 0
    return frames.is_frame(value) or (is_list and not isinstance(value[0], str | os.PathLike))


def _as_frame(rows: Any) -> Any:
    if frames.is_frame(rows):
        return rows
    return table_of(rows, list(dict.fromkeys(name for row in rows for name in as_dict(row))))


def _as_numpy(column: pa.Array) -> np.ndarray:
    """Returns lists of one length as a further axis, and other lists as an array of arrays."""
    if not arrays.is_list(column.type):
        return column.to_numpy(zero_copy_only=False)
    items, bounds = arrays.unlisted(column)
    values, lengths = _as_numpy(items), np.unique(np.diff(bounds))
    if len(lengths) == 1:
        return values.reshape(len(column), lengths[0], *values.shape[1:])
    return Lists(values, bounds).rows()
