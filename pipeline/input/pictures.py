"""Checks the files of one row together: its images, and the masks and boxes that lie on them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pipeline.input import images
from pipeline.input.annotations import boxes, masks
from pipeline.input.annotations.log import AnnotationLog
from pipeline.input.images import Geometry, Unusable
from pipeline.input.readers.base import MAX_RECORD_BYTES
from pipeline.runtime import storage
from pipeline.runtime.batching import batched_by_bytes
from transforms.columns.image import Size, jpeg_sizes
from transforms.columns.spelling import Column

Reference = str | bytes | None
"""A file's path, or its content if the format holds that itself."""


_BYTES_AT_ONCE = 2**22


class BadFile(NamedTuple):
    """Why a row cannot be stored, with a path to show."""

    column: str
    reason: str
    path: str


class _File(NamedTuple):
    """A file's content, or the fault that kept it from being read."""

    path: str = ""
    content: bytes = b""
    fault: str = ""

    @classmethod
    def at(cls, reference: Reference) -> "_File":
        if not reference:
            return cls()
        path = reference if isinstance(reference, str) else ""
        try:
            data = (
                reference
                if isinstance(reference, bytes)
                else storage.read(path, 0, MAX_RECORD_BYTES + 1)
            )
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError, ValueError):
            return cls(path, fault="names no file. See the column's `path`, or `input.images`")
        if len(data) > MAX_RECORD_BYTES:
            return cls(path, fault=f"is a file over the limit of {MAX_RECORD_BYTES // 2**20} MiB")
        return cls(path, data, "" if data else "is an empty file")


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

    def contents(
        self, rows: Iterable[Mapping[str, Reference]], log: AnnotationLog
    ) -> Iterator[dict[str, bytes] | BadFile]:
        """Yields the content of each row's columns, or the reason why it cannot be stored."""
        read = ({name: _File.at(reference) for name, reference in row.items()} for row in rows)
        for batch in batched_by_bytes(read, _bytes_of, _BYTES_AT_ONCE):
            sizes = jpeg_sizes(file.content for files in batch for file in files.values())
            yield from (self._checked(files, sizes, log) for files in batch)

    def _checked(
        self, files: Mapping[str, _File], sizes: Mapping[bytes, Size], log: AnnotationLog
    ) -> dict[str, bytes] | BadFile:
        """Boxes lie on the row's first image, and masks on its only one."""
        contents: dict[str, bytes] = {}
        geometries: list[Geometry | None] = []
        shown = next((file.path for file in files.values() if file.path), "")

        def image(content: bytes, _: Column) -> bytes:
            geometries.append(None)
            geometries[-1] = images.checked(content, sizes) if content else None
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
                file = files[name]
                try:
                    if file.fault:
                        raise Unusable(file.fault)
                    contents[name] = step(file.content, self.columns[name])
                except Unusable as reason:
                    if name not in self.unused:
                        return BadFile(name, str(reason), file.path or shown)
                    contents[name] = (file.path or str(file.content)).encode()
        return contents


def _bytes_of(files: Mapping[str, _File]) -> int:
    return sum(len(file.content) for file in files.values())
