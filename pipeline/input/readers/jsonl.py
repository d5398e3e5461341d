"""JSON objects, on a line each or in one array. A nested field is a column with a dotted name."""

import codecs
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.input import Input
from pipeline.errors import DataError
from pipeline.input import sql
from pipeline.input.readers.base import MAX_RECORD_BYTES, Block, Cells, rejects_of
from pipeline.input.readers.lines import LineReader
from pipeline.input.scanning import json_array
from pipeline.input.scanning.syntax import Syntax, TextBlock
from pipeline.input.sources import Source
from pipeline.input.structs import EACH_ITEM, FieldPath, column_name, item_leaves, leaves
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.rows.column_names import folded, tidy
from transforms.columns import arrays
from transforms.columns.arrays import Ints, Mask
from transforms.options import suggest

MAX_DEPTH = 64
_LINE_SUFFIXES, _MAX_CHOICES = (".jsonl", ".ndjson"), 5
_ARRAY_START, _PIECE_BYTES = re.compile(rb"\s*\[\s*([\[\]{]|null\s*,)"), 2**16
_FIELD_OF_EACH_ITEM = """to_json([
    json_extract(item, $2) FOR item IN TRY_CAST(json_extract(record, $1) AS JSON[])
])::VARCHAR"""


@dataclass(frozen=True)
class JsonLines(LineReader):
    """Values are read as text, so that one odd value rejects its row and not its whole block."""

    suffixes = (*_LINE_SUFFIXES, ".json")
    start = rb'\{\s*"[^"\n]*"\s*:'
    sparse = True

    @property
    def syntax(self) -> Syntax:
        return Syntax(lone_returns=True)

    def seekable(self, source: Source) -> bool:
        return super().seekable(source) and self._array_of(source) is None

    def sniff(self, source: Source, named: Sequence[str]) -> Input:
        """Finds the array that holds the rows, if the file is one JSON object."""
        if self.options.rows_under:
            return self.options
        sizes = self._nested_arrays(source)
        is_one_row = any(
            name.split(".")[0] in {key.split(".")[0] for key in sizes} for name in named
        )
        if not sizes or is_one_row:
            return self.options
        return self.options.changed(rows_under=sizes.most_common(1)[0][0])

    def findings_of(self, source: Source, configured: Input) -> Iterator[Finding]:
        if configured.rows_under or not (chosen := self.options.rows_under):
            return
        sizes = self._nested_arrays(source)
        if len(sizes) == 1:
            yield Finding("nested_rows", f"The rows are the objects under {chosen!r}.")
            return
        yield Finding(
            "several_arrays",
            f"{source.path} has arrays of objects under {advice.listed(list(sizes))}.",
            {
                f"If the {size:,} under {key!r} are the rows": advice.setting(
                    "input", {"rows_under": key}
                )
                for key, size in sizes.most_common(_MAX_CHOICES)
            },
        )

    def decoded(self, source: Source, sizes: Iterator[int]) -> Iterator[bytes]:
        """Yields the text in UTF-8. Each item of an array gets a line, so item 3 is line 3."""
        wanted = self._array_of(source)
        if wanted is None:
            yield from super().decoded(source, sizes)
            return
        lines, size, other_keys, has_items = bytearray(), next(sizes), set(), False
        try:
            for key, item in self._items(source):
                if key != wanted:
                    other_keys.add(key)
                    continue
                lines += item.replace("\n", " ").replace("\r", " ").encode() + b"\n"
                has_items = True
                if len(lines) >= size:
                    yield bytes(lines)
                    lines, size = bytearray(), next(sizes)
        except json_array.BrokenArray as error:
            raise DataError(f"{source.path}, {error}") from None
        if other_keys and not has_items:
            hint = suggest(wanted, sorted(other_keys))
            raise DataError(f"{source.path} has no rows under {wanted!r}. {hint}")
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
                    " a document with an array of objects."
                )
            table = _extract(database, records, self._paths(block.source, database, records))
        yield Cells(block.source, _without_objects(table), lines, records, rejects)

    def _array_of(self, source: Source) -> str | None:
        """Returns the key of the array of rows. It is "" for the whole file, and None for lines."""
        head = next(super().decoded(source, itertools.repeat(4096)))
        if not self.options.skip_rows and _ARRAY_START.match(head):
            return ""
        return None if source.suffix in _LINE_SUFFIXES else self.options.rows_under

    def _items(self, source: Source) -> Iterator[tuple[str, str]]:
        pieces = codecs.iterdecode(super().decoded(source, itertools.repeat(_PIECE_BYTES)), "utf-8")
        try:
            yield from json_array.items(pieces, MAX_RECORD_BYTES)
        except UnicodeDecodeError:
            raise self.undecodable(source) from None

    def _nested_arrays(self, source: Source) -> Counter[str]:
        """Returns the size of each array of objects, if the whole file is one object."""
        if source.suffix in _LINE_SUFFIXES or self._array_of(source) == "":
            return Counter()
        try:
            return Counter(key for key, item in self._items(source) if key and item[0] == "{")
        except json_array.BrokenArray:
            return Counter()

    def _paths(
        self, source: Source, database: Any, records: pa.StringArray
    ) -> dict[str, list[FieldPath]]:
        """Returns the paths of the JSON fields that each column is read from.

        Records may spell a field differently, so a column can have several paths. A column that no
        record has is left out.
        """
        shapes = _select(database, "json_structure(record)", records).unique()
        by_shape = [dict(leaves(json.loads(shape.as_py()))) for shape in shapes]
        fields = [leaf for shape_fields in by_shape for leaf in shape_fields.items()]
        leaf_paths = dict.fromkeys(path for path, _ in fields)
        item_paths = (inner for path, shape in fields for inner, _ in item_leaves(shape, path))
        names = {path: tidy(column_name(path)) for path in [*leaf_paths, *item_paths] if path}
        parents = {path[:depth] for path in leaf_paths for depth in range(len(path))}
        distinct = list(dict.fromkeys(name for path, name in names.items() if path not in parents))
        distinct = _one_of_each_case(distinct, [set(map(names.get, paths)) for paths in by_shape])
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


def _one_of_each_case(names: list[str], by_record: list[set[str | None]]) -> list[str]:
    """Drops a name that is an earlier one in another letter case, unless a record has both."""
    first: dict[str, str] = {}
    return [
        name
        for name in names
        if (earlier := first.setdefault(folded(name), name)) == name
        or any({earlier, name} <= record for record in by_record)
    ]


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
    plain = [path for path in distinct if EACH_ITEM not in path]
    values_by_path = {}
    if plain:
        pointers = list(map(_pointer, plain))
        values = _select(database, "json_extract_string(record, ?)", records, pointers).flatten()
        values_by_path = {path: values[index :: len(plain)] for index, path in enumerate(plain)}
    for path in set(distinct).difference(plain):
        at = path.index(EACH_ITEM)
        pointers = [_pointer(path[:at]), _pointer(path[at + 1 :])]
        values_by_path[path] = _select(database, _FIELD_OF_EACH_ITEM, records, *pointers)
    return pa.table(
        {name: pc.coalesce(*map(values_by_path.get, choices)) for name, choices in paths.items()}
    )


def _pointer(path: FieldPath) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path)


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
