"""What the readers of boxes share: their columns, and the ways in which they cut blocks."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.input.annotations.boxes import Annotation
from pipeline.input.readers.base import Block, Cells, Reader
from pipeline.input.sources import Source
from pipeline.runtime import storage
from pipeline.runtime.scratch import Blob, carried
from transforms.columns.spelling import Column

IMAGE, BOXES, IMAGE_FILE = "image", "boxes", "image_file"
IMAGES_IN_A_BLOCK = 1024


@dataclass
class ImageRow:
    """One image, with its boxes.

    Attributes:
        line: The line on which the source has it, or its place among the source's images.
        cells: The cells of its other columns, and its path.
    """

    line: int
    annotation: Annotation
    cells: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class BoxReader(Reader):
    """A format whose rows have an `image`, its name as `image_file`, and its `boxes`."""

    origin = IMAGE_FILE

    @property
    def image_column(self) -> str:
        """The column of the images' paths."""
        return IMAGE

    def implied(self, names: Sequence[str]) -> dict[str, Column]:
        return {
            self.image_column: Column(type="image"),
            IMAGE_FILE: Column(type="string", optional=True),
            BOXES: Column(type="boxes"),
        }

    def partitions(self, source: Source) -> dict[str, str]:
        return {}

    def table_of(self, rows: Sequence[ImageRow]) -> pa.Table:
        """Returns the cells of some rows. The image is the first column."""
        names = dict.fromkeys([self.image_column, *(name for row in rows for name in row.cells)])
        columns = {name: [row.cells.get(name) for row in rows] for name in names}
        annotations = [row.annotation for row in rows]
        columns[BOXES] = pa.array(map(Annotation.cell, annotations), pa.binary())
        columns.setdefault(IMAGE_FILE, [annotation.image for annotation in annotations])
        return pa.table(columns)


@dataclass(frozen=True)
class WholeFileReader(BoxReader):
    """A format in which an image's boxes may be anywhere, so that one worker reads all of them."""

    def rows_of(self, source: Source) -> tuple[list[ImageRow], Cells]:
        """Returns the rows in order, and cells of no rows, with the rejects and the findings."""
        raise NotImplementedError

    def blocks(self, source: Source, size: int, put: Callable[[bytes], Blob]) -> Iterator[Block]:
        rows, remains = self.rows_of(source)
        for start in range(0, max(len(rows), 1), IMAGES_IN_A_BLOCK):
            part = rows[start : start + IMAGES_IN_A_BLOCK]
            lines = np.array([row.line for row in part], np.int64)
            blob = put(carried(self.table_of(part)).read())
            yield Block(
                source, blob=blob, detail=(lines, remains.only_rows() if start else remains)
            )

    def read(self, block: Block) -> Iterator[Cells]:
        lines, remains = block.detail
        yield replace(remains, table=block.blob.table(), lines=lines)


def no_rows(source: Source, **fields: Any) -> Cells:
    """Returns cells that have only what belongs to no row."""
    return Cells(source, pa.table({}), np.zeros(0, np.int64), **fields)


def text_of(source: Source, limit: int = -1) -> str:
    """Returns a small file's text, or its start. Bytes that are no UTF-8 are replaced."""
    with source.open() as file:
        return (file.read(limit) if limit >= 0 else file.read()).decode("utf-8-sig", "replace")


def within_layout(name: str) -> str:
    """Returns the path that an annotation gives its image, as a path below some folder.

    Of a path that is absolute or leads upwards, as another machine's does, only the name is kept.
    """
    path = posixpath.normpath(name.strip().replace("\\", "/"))
    leads_elsewhere = re.match(r"[/~]|\.\./|[\w+.-]+:/", path)
    return posixpath.basename(path) if leads_elsewhere else path


def first_present(paths: Iterable[str]) -> str | None:
    """Returns the first of some paths at which there is a file."""
    return next((path for path in paths if "\0" not in path and storage.stat(path)), None)


def above(path: str, levels: int = 1) -> str:
    """Returns the folder that is some levels above a path."""
    return path.rsplit("/", levels)[0]
