"""A table in any format, with a row for each box, whose columns the config's `boxes` names."""

import itertools
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from pipeline.config.boxes import BoxColumns
from pipeline.errors import DataError
from pipeline.input import parsing, split_names
from pipeline.input.annotations.boxes import Annotation, Box, stated_size
from pipeline.input.parsing import strings
from pipeline.input.readers.annotated.base import ImageRow, WholeFileReader, above, no_rows
from pipeline.input.readers.base import REJECTS, Cells, Layout, Reader, rejects_of
from pipeline.input.readers.images import Images
from pipeline.input.sources import FileGroup, Source
from pipeline.messages.findings import Finding
from pipeline.rows import row_index
from pipeline.rows.column_names import folded
from transforms.columns import arrays
from transforms.columns.spelling import Column

MAX_BOXES = 5_000_000
_BLOCK_BYTES, _LARGEST_SHARE = 2**24, 1.05


class TableFiles(FileGroup):
    """Neighbouring files of one folder and split. An image's boxes may be in several."""

    @property
    def origin_files(self) -> tuple[Source, ...]:
        return self.members


@dataclass(frozen=True)
class BoxTable(WholeFileReader):
    """Each other column of the table keeps its value in the image's first row.

    Attributes:
        table: The reader of the table's own format.
    """

    table: Reader = field(kw_only=True)
    boxes: BoxColumns = field(kw_only=True)

    @property
    def image_column(self) -> str:
        return self.boxes.image

    def layout(self, files: Sequence[Source]) -> Layout:
        if self.options.is_split:
            return Layout(self.options)
        tables = split_names.by_split(file.path for file in self.chosen(files))
        options, findings = split_names.with_splits(self.options, tables)
        return Layout(options if options.is_split else self.options, findings)

    def chosen(self, files: Sequence[Source]) -> Sequence[Source]:
        return [
            file
            for file in files
            if file.suffix not in Images.suffixes
            and not posixpath.basename(file.path).upper().startswith("README")
        ]

    def arrange(self, files: Sequence[Source]) -> list[Source]:
        runs = itertools.groupby(files, lambda file: (file.split, above(file.path)))
        return [TableFiles.of(list(run)) for _, run in runs]

    def rows_of(self, source: Source) -> tuple[list[ImageRow], Cells]:
        rows: dict[str, ImageRow] = {}
        findings: list[Finding] = []
        rejects, count = [REJECTS.empty_table()], 0
        for file in source.files:
            for cells in self.table.cells(file, _BLOCK_BYTES):
                count += len(cells.lines)
                if count > MAX_BOXES:
                    raise DataError(
                        f"The tables in {above(file.path)} have over the limit of "
                        f"{MAX_BOXES:,} boxes. Divide them among several folders."
                    )
                first_origin = row_index.origins(
                    file.number - source.number, np.zeros(1, np.int64)
                )[0]
                for bad in cells.rejects, self._add(cells, int(first_origin), rows):
                    rejects.append(
                        bad.set_column(0, "line", [bad["line"].to_numpy() + first_origin])
                    )
                findings += cells.findings
        edges = (
            edge
            for row in rows.values()
            for box in row.annotation.boxes or ()
            for edge in box.edges
        )
        are_shares = not any(edge > _LARGEST_SHARE for edge in edges)
        for row in rows.values():
            row.annotation.are_shares = are_shares
        return list(rows.values()), no_rows(
            source, rejects=pa.concat_tables(rejects), findings=tuple(findings)
        )

    def _add(self, cells: Cells, first_origin: int, rows: dict[str, ImageRow]) -> pa.Table:
        """Adds a block's boxes to their images' rows. Returns the rejects of rows with no image."""
        if not len(cells.lines):
            return REJECTS.empty_table()
        own, others = self._columns_of(cells)
        paths, names = (strings.trimmed(column).fill_null("").to_pylist() for column in own[:2])
        numbers = zip(*map(self._numbers, own[2:]), strict=True)
        is_filled = np.any(
            [arrays.mask(strings.present(column, Column()).is_valid()) for column in own[2:6]],
            axis=0,
        )
        for place, (line, path, name, values) in enumerate(
            zip(cells.lines.tolist(), paths, names, numbers, strict=True)
        ):
            if not path:
                continue
            key = posixpath.normpath(path)
            if key not in rows:
                size = stated_size(*values[4:]) if values[4:] else None
                first_row = {column: cell[place].as_py() for column, cell in others.items()}
                rows[key] = ImageRow(
                    first_origin + line,
                    Annotation(path, [], size),
                    {self.boxes.image: path, **first_row},
                )
            left, top, right, bottom = values[:4]
            edges = (
                (left, top, right, bottom)
                if self.boxes.corners
                else (left, top, left + right, top + bottom)
            )
            if (name or is_filled[place]) and (boxes := rows[key].annotation.boxes) is not None:
                boxes.append(Box(name, edges, cells.source.path, line))
        unnamed = np.array([not path for path in paths])
        texts = (
            pa.array(names).filter(unnamed)
            if cells.records is None
            else cells.records.filter(unnamed)
        )
        return rejects_of(cells.lines[unnamed], "names no image", texts, self.boxes.image)

    def _columns_of(self, cells: Cells) -> tuple[list[pa.Array], dict[str, pa.Array]]:
        """Returns the image, the class, the four numbers and any size, and all other columns."""
        boxes, names = self.boxes, cells.table.column_names
        spare = set(map(folded, names)) - set(map(folded, boxes.of_boxes))
        usual_size = ("width", "height") if {"width", "height"} <= spare else ()
        wanted = (
            boxes.image,
            *boxes.of_boxes,
            *(usual_size if boxes.image_size is None else boxes.image_size),
        )
        places = replace(self.table, columns=wanted).match(cells.source, names)
        nulls = pa.nulls(len(cells.lines))
        own = [
            arrays.plain(cells.table.column(places[name])) if name in places else nulls
            for name in wanted
        ]
        for name, column in zip(wanted, own, strict=True):
            if pa.types.is_nested(column.type) or column.type == pa.binary():
                raise DataError(
                    f"Column {name!r} of {cells.source.path} holds {column.type}."
                    " `boxes` takes a row for each box, with the path of its image."
                )
        spellings = {folded(name): name for name in self.columns or ()}
        taken = set(places.values())
        others = {
            spellings.get(folded(name), name): cells.table.column(place)
            for place, name in enumerate(names)
            if place not in taken
        }
        return own, others

    def _numbers(self, cells: pa.Array) -> list[float]:
        """Parses numbers. An edge has no thousands, so a comma in it is a decimal mark."""
        plain = Column(type="float64").under(self.options)
        readings = (
            parsing.parse(cells, spelling) for spelling in (plain, plain.changed(decimal=","))
        )
        return min(readings, key=lambda parsed: parsed.faulty.sum()).values.to_pylist()
