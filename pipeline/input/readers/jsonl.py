"""JSON objects, on a line each or in one array. A nested field is a column with a dotted name."""

import codecs
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import DataError
from pipeline.input import sql
from pipeline.input.readers.base import MAX_RECORD_BYTES, Block, Cells, rejects_of
from pipeline.input.readers.lines import LineReader
from pipeline.input.scanning import json_array
from pipeline.input.scanning.syntax import Syntax, TextBlock
from pipeline.input.sources import Source
from pipeline.input.structs import FieldPath, column_name, leaves
from pipeline.rows.column_names import folded, tidy
from transforms.columns import arrays
from transforms.columns.arrays import Ints, Mask

MAX_DEPTH = 64
_ARRAY_START, _PIECE_BYTES = re.compile(rb"\s*\[\s*([\[\]{]|null\s*,)"), 2**16


@dataclass(frozen=True)
class JsonLines(LineReader):
    """Values are read as text, so that one odd value rejects its row and not its whole block."""

    suffixes = (".jsonl", ".ndjson", ".json")
    sparse = True

    @property
    def syntax(self) -> Syntax:
        return Syntax(lone_returns=True)

    def seekable(self, source: Source) -> bool:
        return super().seekable(source) and not self._is_array(source)

    def decoded(self, source: Source, sizes: Iterator[int]) -> Iterator[bytes]:
        """Yields the text in UTF-8. Each item of an array gets a line, so item 3 is line 3."""
        if not self._is_array(source):
            yield from super().decoded(source, sizes)
            return
        pieces = codecs.iterdecode(super().decoded(source, itertools.repeat(_PIECE_BYTES)), "utf-8")
        lines, size = bytearray(), next(sizes)
        try:
            for item in json_array.items(pieces, MAX_RECORD_BYTES):
                lines += item.replace("\n", " ").replace("\r", " ").encode() + b"\n"
                if len(lines) >= size:
                    yield bytes(lines)
                    lines, size = bytearray(), next(sizes)
        except json_array.BrokenArray as error:
            raise DataError(f"{source.path}, {error}") from None
        except UnicodeDecodeError:
            raise self.undecodable(source) from None
        yield bytes(lines)

    def read(self, block: Block) -> Iterator[Cells]:
        text_block = TextBlock(block.blob.read(), self.syntax)
        records, lines = self.records(block.source, text_block, block.first_line)
        wanted = arrays.mask(pc.match_substring_regex(records, r"\S"))
        wanted &= lines > self.options.skip_rows
        records, lines = records.filter(wanted), lines[wanted]
        _check_depth(block.source, records, lines)
        with sql.connection() as database:
            valid = _are_objects(database, records)
            rejects = rejects_of(lines[~valid], "is not a JSON object", records.filter(~valid))
            records, lines = records.filter(valid), lines[valid]
            if block.first_line == 1 and len(rejects) and not len(records):
                raise DataError(
                    f"{block.source.path} is neither JSON Lines, with an object on each line, nor"
                    " one array of objects."
                )
            table = _extract(database, records, self._paths(block.source, database, records))
        yield Cells(block.source, _without_objects(table), lines, records, rejects)

    def _is_array(self, source: Source) -> bool:
        head = next(super().decoded(source, itertools.repeat(4096)))
        return not self.options.skip_rows and bool(_ARRAY_START.match(head))

    def _paths(
        self, source: Source, database: Any, records: pa.StringArray
    ) -> dict[str, list[FieldPath]]:
        """Returns the paths of the JSON fields that each column is read from.

        Records may spell a field differently, so a column can have several paths. A column that no
        record has is left out.
        """
        shapes = _select(database, "json_structure(record)", records).unique()
        leaf_paths = dict.fromkeys(
            path for shape in shapes for path, _ in leaves(json.loads(shape.as_py()))
        )
        names = {path: tidy(column_name(path)) for path in leaf_paths if path}
        parents = {path[:depth] for path in leaf_paths for depth in range(len(path))}
        distinct = list(dict.fromkeys(name for path, name in names.items() if path not in parents))
        columns = self.columns or tuple(self.match(source, distinct))
        if self.columns and self.finds_more:
            known = set(map(folded, self.columns))
            columns += tuple(
                name for name in self.match(source, distinct) if folded(name) not in known
            )
        paths: dict[str, list[FieldPath]] = {name: [] for name in columns}
        loose = {folded(name): name for name in columns}
        for path, name in names.items():
            column = name if name in paths else loose.get(folded(name))
            if column is not None:
                paths[column].append(path)
        return {name: choices for name, choices in paths.items() if choices}


def _select(database: Any, expression: str, records: pa.Array, *values: Any) -> Any:
    database.register("records", pa.table({"record": records}))
    return arrays.flat(
        database.sql(f"SELECT {expression} FROM records", params=values).to_arrow_table()[0]
    )


def _are_objects(database: Any, records: pa.StringArray) -> Mask:
    return arrays.mask(
        _select(database, r"json_valid(record) AND regexp_matches(record, '^\s*\{')", records)
    )


def _extract(database: Any, records: pa.StringArray, paths: dict[str, list[FieldPath]]) -> pa.Table:
    distinct = list(dict.fromkeys(path for choices in paths.values() for path in choices))
    pointers = [
        "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path)
        for path in distinct
    ]
    values_by_path = {}
    if distinct:
        values = _select(database, "json_extract_string(record, ?)", records, pointers).flatten()
        values_by_path = {
            path: values[index :: len(distinct)] for index, path in enumerate(distinct)
        }
    return pa.table(
        {name: pc.coalesce(*map(values_by_path.get, choices)) for name, choices in paths.items()}
    )


def _without_objects(table: pa.Table) -> pa.Table:
    """Replaces objects by null in a column such as `user`, if `user.age` is a column too.

    `user` is a column of its own when the records that were read earlier had null for it.
    """
    names = table.column_names
    for name in {name.rpartition(".")[0] for name in names}.intersection(names):
        is_object = arrays.mask(pc.starts_with(table[name], "{"))
        table = table.set_column(names.index(name), name, arrays.nullified(table[name], is_object))
    return table


def _check_depth(source: Source, records: pa.StringArray, lines: Ints) -> None:
    brackets = pc.add(pc.count_substring(records, "{"), pc.count_substring(records, "["))
    suspect = brackets.to_numpy() > MAX_DEPTH
    bare = pc.replace_substring_regex(records.filter(suspect), r'"(\\.|[^"\\])*"|[^\[\]{}"]+', "")
    for record, line in zip(bare.to_pylist(), lines[suspect], strict=True):
        codes = np.frombuffer(record.replace('"', "").encode(), np.uint8)
        if np.where(np.isin(codes, list(b"[{")), 1, -1).cumsum().max(initial=0) > MAX_DEPTH:
            raise DataError(f"{source.path}, line {line}: JSON may nest {MAX_DEPTH} deep at most.")
