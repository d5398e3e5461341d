"""Turns raw rows into features, as the job did."""

import difflib
import os
import re
from collections.abc import Collection, Container, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.dataset.files import Files
from pipeline.errors import DataError
from pipeline.input import frames, images, parsing
from pipeline.input.conversions import CONVERTERS
from pipeline.input.parsing.rows import as_dict, table_of
from pipeline.rows.column_names import folded
from transforms.columns.raw_column import inputs_for
from transforms.columns.spelling import Column
from transforms.columns.tensors import Lists, from_arrow, raw_tensor, to_arrow, to_numpy
from transforms.features import preparing, tags
from transforms.features.stored import decoded
from transforms.lazy import Tensor, tf
from transforms.pretrained.chats.sandbox import OverLimit
from transforms.serving.lookups import Lookups
from transforms.serving.rules import without_missing_ints
from transforms.sql.evaluating import with_derived


def transform(files: Files, rows: Any) -> dict[str, np.ndarray]:
    """Parses a list of dicts, or a frame, as the job parsed its files, and applies the graph."""
    try:
        return _features(files, rows)
    except tf.errors.InvalidArgumentError as error:
        if not (refusal := re.search(r"assertion failed: \[(.*)\]", error.message)):
            raise
        message = re.sub(r"\] \[Op:.*", "", refusal[1]).replace("] [", " ")
        raise DataError(message.replace("\\'", "'")) from None


def _features(files: Files, rows: Any) -> dict[str, np.ndarray]:
    graph, manifest = files.graph, files.manifest
    texts = [column for feature, _ in files.prepared for column in feature.inputs]
    tokenized = {column.name for feature, _ in files.prepared for column in feature.prepared}
    needed = [*(graph.inputs.keys() - tokenized), *(column.name for column in inputs_for(texts))]
    lookups = Lookups(files.lookups, needed)
    names = [name for name in files.columns if name in lookups.request]
    cells = (_cells_of_frame if frames.is_frame(rows) else _cells_of_rows)(rows, names, files)
    columns = {name: _parsed(cells, name, files) for name in names}
    request = {name: raw_tensor(array, files.columns[name]) for name, array in columns.items()}
    rules = files.request_rules
    raw = lookups({name: rules.applied(request[name], files.columns[name]) for name in request})

    def is_incomplete(name: str) -> bool:
        column = files.columns[name]
        if name not in columns:  # It is looked up.
            return bool(tf.reduce_any(column.type.is_missing(column.cleaned_tensor(raw[name]))))
        return bool(column.is_missing(column.cleaned(columns[name])).any())

    targets = [name for name in manifest.targets.names if manifest.features[name].in_graph]
    unknown = {
        name for name in targets if any(map(is_incomplete, graph.sources[name] & raw.keys()))
    }
    absent = {
        label.column
        for label in manifest.labels
        if label.column in raw and is_incomplete(label.column)
    }
    unknown |= {label.feature for label in manifest.labels if label.column in absent}
    _check_tags(files, {name: columns[name] for name in columns.keys() - absent})
    raw = _with_tokenized(raw, files) if texts else raw
    raw = {name: raw[name] for name in graph.inputs if name in raw and name not in absent}
    if not raw:
        return {}
    outputs = {
        name: values
        for name, values in graph(raw).items()
        if name in manifest.features and unknown.isdisjoint(manifest.features[name].targets)
    }
    outputs = decoded(without_missing_ints(outputs, manifest.features), manifest.features)
    features = {name: to_numpy(values) for name, values in outputs.items()}
    return {
        name: values.rows() if isinstance(values, Lists) else values
        for name, values in features.items()
    }


def _check_tags(files: Files, columns: Mapping[str, pa.Array]) -> None:
    features = files.manifest.features
    for feature in features.values():
        if feature.beside and feature.ops:
            name, words = feature.columns[0], features[feature.beside].columns[0]
            if name in columns and words in columns:
                for row in np.flatnonzero(tags.are_miscounted(columns[name], columns[words])):
                    raise DataError(f"Row {row}: column {name!r} {tags.MISCOUNTED}.")


def _with_tokenized(raw: dict[str, Tensor], files: Files) -> dict[str, Tensor]:
    """Runs the ops that come before the graph. A text in pieces gives a row for each piece."""
    for feature, tokenizer in sorted(files.prepared, key=lambda pair: pair[0].makes_pieces):
        derived = with_derived(raw, feature.inputs)
        texts = pa.table({column.name: to_arrow(derived[column.name]) for column in feature.inputs})
        try:
            tokenized = preparing.prepare(feature, texts, tokenizer)
        except OverLimit as error:
            raise DataError(f"The chat template {error}.") from None
        for reason, faulty in tokenized.faults.items():
            raise DataError(f"Row {faulty.argmax()}: column {feature.inputs[-1].name!r} {reason}.")
        prepared = pa.table(dict(preparing.columns_of(feature, tokenized)))
        if feature.makes_pieces:
            prepared, bounds = preparing.in_pieces(
                prepared, [column.name for column in feature.prepared]
            )
            owners = np.repeat(np.arange(len(texts)), np.diff(bounds))
            raw = {name: tf.gather(values, owners) for name, values in raw.items()}
        raw = raw | {
            column.name: from_arrow(prepared[column.name], column.spec)
            for column in feature.prepared
        }
    return raw


def _cells_of_rows(rows: Any, names: Sequence[str], files: Files) -> pa.Table:
    if isinstance(rows, Mapping) or not hasattr(rows, "__len__") or not len(rows):
        raise DataError("`transform` takes a list of one or more rows, each a dict, or a table.")
    raw_rows = [as_dict(row) for row in rows]
    known = _known_names({key for row in raw_rows for key in row}, files)
    renamed = [{known[key]: cell for key, cell in row.items()} for row in raw_rows]
    dicts = [_with_files(row, files.described.columns) for row in renamed]
    cells = table_of(dicts, names)
    _check_keys(set(known.values()), cells, files.columns)
    _check_prepared(dicts, names, files)
    return cells


def _cells_of_frame(frame: Any, names: Sequence[str], files: Files) -> pa.Table:
    table = pa.concat_tables(frames.tables_of(frame))
    if any(files.columns[name].type.is_file for name in names):
        return _cells_of_rows(table.to_pylist(), names, files)
    table = table.rename_columns(_known_names(table.column_names, files))
    table_names, nulls = set(table.column_names), pa.nulls(len(table))
    cells = pa.table({name: table[name] if name in table_names else nulls for name in names})
    _check_keys(table_names, cells, files.columns)
    if table_names.isdisjoint(names):
        raise DataError(f"The table has none of the graph's columns, such as {names[0]!r}.")
    _check_prepared([table_names], names, files)
    return cells


def _known_names(keys: Collection[Any], files: Files) -> dict[Any, str]:
    """Maps each key of the rows to its column's name, or to itself if no column matches.

    As in a file's header, a key may differ from its column's name in letter case and spaces.
    """
    unclaimed = {folded(name): name for name in files.columns if name not in keys}
    return {
        key: key if key in files.columns else unclaimed.pop(folded(str(key)), key)
        for key in sorted(keys, key=str)
    }


def _with_files(row: dict[str, Any], columns: Mapping[str, Column]) -> dict[str, Any]:
    """Replaces each file cell of a row with its converted content, and returns the row.

    A file, such as an image, is given as its bytes, or as a path from the working directory.
    """
    for name, cell in row.items():
        is_given = isinstance(cell, bytes | str | os.PathLike) and cell
        if is_given and name in columns and columns[name].type in CONVERTERS:
            try:
                row[name] = CONVERTERS[columns[name].type](
                    _content(cell, columns[name]), columns[name]
                )[0]
            except images.Unusable as reason:
                raise DataError(f"Column {name!r} {reason}.") from None
    return row


def _content(cell: bytes | str | os.PathLike[str], column: Column) -> bytes:
    if not isinstance(cell, str | os.PathLike):
        return cell
    path = column.path_of(os.fspath(cell))
    if not tf.io.gfile.exists(path):
        raise DataError(f"There is no {column.type} {path}.")
    return tf.io.read_file(path).numpy()


def _parsed(cells: pa.Table, name: str, files: Files) -> pa.Array:
    parsed = parsing.parse(cells[name], files.described.columns[name])
    for reason, faulty in parsed.faults.items():
        if faulty.any():
            row = int(faulty.argmax())
            value = repr(cells[name][row].as_py())[:80]
            raise DataError(f"Row {row}: {value} in column {name!r} {reason}.")
    return parsed.values


def _check_prepared(rows: Sequence[Container[str]], names: Container[str], files: Files) -> None:
    """Raises a DataError if a row lacks a prepared column.

    No input file has such a column, so it is easily forgotten, and must not pass for a missing
    value.
    """
    for name, content in files.manifest.prepared.items():
        for number, row in enumerate(rows):
            if name in names and name not in row:
                raise DataError(
                    f"Row {number} lacks the prepared column {name!r} ({content}). The graph"
                    " cannot make it. Give None if it has no value."
                )


def _check_keys(keys: set[str], cells: pa.Table, known: Mapping[str, Any]) -> None:
    """Raises a DataError for a misspelt key, which would otherwise pass for a missing value."""
    absent = [name for name in cells.column_names if cells[name].null_count == len(cells)]
    for key in sorted(keys - known.keys()):
        if matches := difflib.get_close_matches(key, absent, n=1, cutoff=0.66):
            raise DataError(f"There is no column {key!r}. Did you mean {matches[0]!r}?")
