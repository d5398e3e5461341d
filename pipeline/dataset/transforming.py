"""Turns raw rows into features, as the job did."""

import difflib
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline import parsing
from pipeline.config.input import Column
from pipeline.dataset.files import Files
from pipeline.errors import DataError
from pipeline.parsing import raw
from pipeline.parsing.rows import as_dict, table_of
from transforms.lazy import tf
from transforms.restoring import restored
from transforms.tensors import Lists, to_numpy


def transform(files: Files, rows: Sequence[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    plan, graph = files.plan, files.graph
    if isinstance(rows, Mapping) or not len(rows):
        raise DataError("`transform` takes a list of one or more rows, each a dict.")
    names = [name for name in plan.columns if name in graph.inputs]
    dicts = [_with_images(as_dict(row), plan.spellings) for row in rows]
    cells = table_of(dicts, names)
    _check_keys({key for row in dicts for key in row}, cells, plan.columns)
    columns = {name: _parsed(cells, name, files) for name in names}
    if plan.label and (label := plan.label.column).name in columns:
        if raw.missing(raw.cleaned(columns[label.name], label)).any():
            del columns[label.name]
    if not columns:
        return {}
    outputs = restored(graph(graph.raw_tensors(columns)), files.manifest["features"])
    features = {name: to_numpy(values) for name, values in outputs.items()}
    return {name: one.rows() if isinstance(one, Lists) else one for name, one in features.items()}


def _with_images(row: dict[str, Any], columns: Mapping[str, Column]) -> dict[str, Any]:
    """An image is given as its bytes, or as a path from the working directory."""
    for name, cell in row.items():
        if (
            isinstance(cell, str | os.PathLike)
            and cell
            and name in columns
            and columns[name].type == "image"
        ):
            path = columns[name].path_of(os.fspath(cell))
            if not tf.io.gfile.exists(path):
                raise DataError(f"There is no image {path}.")
            row[name] = tf.io.read_file(path).numpy()
    return row


def _parsed(cells: pa.Table, name: str, files: Files) -> pa.Array:
    parsed = parsing.parse(cells[name], files.plan.spellings[name])
    for reason, faulty in parsed.faults.items():
        if faulty.any():
            value = repr(cells[name][row := int(faulty.argmax())].as_py())[:80]
            raise DataError(f"Row {row}: {value} in column {name!r} {reason}.")
    return parsed.values


def _check_keys(keys: set[str], cells: pa.Table, known: Mapping[str, Any]) -> None:
    """A misspelt key would otherwise pass for a missing value."""
    absent = [name for name in cells.column_names if cells[name].null_count == len(cells)]
    for key in sorted(keys - known.keys()):
        if near := difflib.get_close_matches(key, absent, n=1, cutoff=0.66):
            raise DataError(f"There is no column {key!r}. Did you mean {near[0]!r}?")
