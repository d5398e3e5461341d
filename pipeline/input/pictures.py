"""Checks the files of one row together: its images, and the masks and boxes that lie on them."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from pipeline.input import images
from pipeline.input.annotations import boxes, masks
from pipeline.input.annotations.log import AnnotationLog
from pipeline.input.images import Geometry, Unusable
from pipeline.input.readers.base import MAX_RECORD_BYTES
from pipeline.runtime import storage
from transforms.columns.spelling import Column

Reference = str | bytes | None
"""A file's path, or its content if the format holds that itself."""


class BadFile(Exception):
    """A row cannot be stored. The arguments are a column, the reason, and a path to show."""


@dataclass(frozen=True)
class RowReader:
    """Reads the files of rows.

    Attributes:
        unused: The columns whose bad files do not reject a row.
        drawn_on: The config's `input.drawn_on`.
    """

    columns: Mapping[str, Column]
    unused: Collection[str] = ()
    drawn_on: str | None = None

    def contents(self, references: Mapping[str, Reference], log: AnnotationLog) -> dict[str, bytes]:
        """Returns the content of each column, or raises `BadFile`.

        Boxes lie on the row's first image, and masks on its only one.
        """
        contents: dict[str, bytes] = {}
        geometries: list[Geometry | None] = []
        shown = next((path for path in references.values() if isinstance(path, str)), "")

        def image(content: bytes, _: Column) -> bytes:
            geometries.append(None)
            geometries[-1] = images.checked(content) if content else None
            return content

        def mask(content: bytes, column: Column) -> bytes:
            if content:
                only_image = geometries[0] if len(geometries) == 1 else None
                content, turn = masks.aligned(content, column, only_image, self.drawn_on)
                log.in_doubt += [shown] * turn.is_in_doubt
            return content

        def box_list(cell: bytes, column: Column) -> bytes:
            if cell and not (geometries and geometries[0]):
                raise Unusable("has no image to lie on")
            first = geometries[0] if cell else None
            return boxes.stored(cell, first, self.drawn_on, column.replace, log) if first else cell

        steps: dict[str, Callable[[bytes, Column], bytes]] = {
            "image": image,
            "mask": mask,
            "boxes": box_list,
        }
        for kind, step in steps.items():
            for name in (name for name, column in self.columns.items() if column.type == kind):
                reference = references[name]
                try:
                    contents[name] = step(_read(reference), self.columns[name])
                except Unusable as reason:
                    if name not in self.unused:
                        path = reference if isinstance(reference, str) else shown
                        raise BadFile(name, str(reason), path) from None
                    contents[name] = str(reference).encode()
        return contents


def _read(reference: Reference) -> bytes:
    if not reference:
        return b""
    try:
        data = (
            storage.read(reference, 0, MAX_RECORD_BYTES + 1)
            if isinstance(reference, str)
            else reference
        )
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError):
        raise Unusable("names no file. See the column's `path`, or `input.images`") from None
    if len(data) > MAX_RECORD_BYTES:
        raise Unusable(f"is a file over the limit of {MAX_RECORD_BYTES // 2**20} MiB")
    if not data:
        raise Unusable("is an empty file")
    return data
