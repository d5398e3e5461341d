"""COCO: one JSON file with the images, the annotations and the categories of a split."""

import codecs
import math
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from pipeline.errors import DataError
from pipeline.input import split_names
from pipeline.input.annotations.boxes import NO_EDGES, Annotation, Box, stated_size
from pipeline.input.annotations.log import AnnotationLog
from pipeline.input.readers.annotated.base import (
    IMAGE,
    ImageRow,
    WholeFileReader,
    above,
    first_present,
    no_rows,
    text_of,
    within_layout,
)
from pipeline.input.readers.base import Cells, Layout
from pipeline.input.sources import Source

MAX_BYTES = 2**31
_HEAD_BYTES, _PROBED_FILES, _PROBED_IMAGES = 2**20, 20, 20
_SECTION = re.compile(r'"(images|annotations)"\s*:\s*\[\s*\{')
_OWN_KEY = re.compile(r'"(file_name|category_id)"\s*:')

_Id = int | str
_Document = TypeVar("_Document")


class _Category(msgspec.Struct):
    id: _Id
    name: _Id


class _Image(msgspec.Struct, gc=False):
    id: _Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _Object(msgspec.Struct, gc=False):
    image_id: _Id
    category_id: _Id | None = None
    bbox: tuple[float | None, ...] | None = None
    area: float | None = None
    iscrowd: bool | None = None


class _Outline(msgspec.Struct):
    categories: list[_Category] = []
    annotations: msgspec.Raw = msgspec.Raw()


class _DataSet(msgspec.Struct):
    """The parser skips all other keys, such as the segmentations, without keeping them."""

    images: list[_Image]
    annotations: list[_Object] = []
    categories: list[_Category] = []


@dataclass(frozen=True)
class Coco(WholeFileReader):
    """A row's line is its image's place in the file, and a box's is its annotation's, from 1."""

    def recognises(self, files: Sequence[Source]) -> bool:
        return any(map(_is_coco, _json(files)[:_PROBED_FILES]))

    def layout(self, files: Sequence[Source]) -> Layout:
        chosen = self.chosen(files)
        if self.options.is_split or len(files) == 1 or not chosen:
            return Layout(self.options)
        bare = [file.path for file in chosen if not _decoded(file, _Outline).annotations]
        annotated = [file.path for file in chosen if file.path not in bare]
        options, findings = split_names.with_splits(
            self.options, split_names.by_split(annotated or bare)
        )
        return Layout(
            options, findings + split_names.left_out(annotated and bare, "have no annotations")
        )

    def chosen(self, files: Sequence[Source]) -> Sequence[Source]:
        """COCO itself has files of captions and key points too, beside those of its instances."""
        instances = [
            file for file in _json(files) if posixpath.basename(file.path).startswith("instances")
        ]
        return instances or list(filter(_is_coco, _json(files))) or _json(files)

    def listed_classes(self, sources: Sequence[Source]) -> list[str]:
        def by_id(category: _Category) -> tuple[int, str]:
            return len(str(category.id)), str(category.id)

        outlines = (_decoded(source, _Outline) for source in sources)
        return [
            str(category.name)
            for outline in outlines
            for category in sorted(outline.categories, key=by_id)
        ]

    def rows_of(self, source: Source) -> tuple[list[ImageRow], Cells]:
        data, log = _decoded(source, _DataSet), AnnotationLog()
        folder = self._folder_of(source, data.images)
        rows: dict[str, ImageRow] = {}
        for line, image in enumerate(data.images, 1):
            name, size = within_layout(image.file_name), stated_size(image.width, image.height)
            annotation = Annotation(name, [], size, source_id=str(image.id))
            row = ImageRow(line, annotation, {IMAGE: f"{folder}/{name}"})
            if rows.setdefault(str(image.id), row) is not row:
                raise DataError(
                    f"{source.path} has two images with the id {image.id}, so no box"
                    f" tells which it is on."
                )
        names = {str(category.id): str(category.name) for category in data.categories}
        for line, item in enumerate(data.annotations, 1):
            box, owner = _box(item, names, source.path, line), rows.get(str(item.image_id))
            if owner and owner.annotation.boxes is not None:
                owner.annotation.boxes.append(box)
            else:
                log.boxes += 1
                log.reject(
                    source.path,
                    line,
                    "has a box that is on none of the file's images",
                    box.described(str(item.image_id)),
                )
        return list(rows.values()), no_rows(source, annotations=log)

    def _folder_of(self, source: Source, images: Sequence[_Image]) -> str:
        """Returns the usual folder that has most of some of the images."""
        if self.options.images:
            return self.options.images
        own, root = above(source.path), above(source.path, 2)
        stem = posixpath.splitext(posixpath.basename(source.plain_path))[0]
        subset = stem.removeprefix("instances_")
        below = [f"images/{subset}", subset, "images", "data"]
        folders = [own, *(f"{parent}/{name}" for name in below for parent in (own, root)), root]
        names = [
            within_layout(image.file_name) for image in images[:: len(images) // _PROBED_IMAGES + 1]
        ]
        found = [
            sum(bool(first_present([f"{folder}/{name}"])) for name in names) for folder in folders
        ]
        if names and not any(found):
            raise DataError(
                f"No usual folder near {source.path} has its images, such as {names[0]!r}."
                " Give their folder as `input.images`."
            )
        return folders[found.index(max(found))]


def _json(files: Sequence[Source]) -> list[Source]:
    return [file for file in files if file.suffix == ".json"]


def _is_coco(file: Source) -> bool:
    head = text_of(file, _HEAD_BYTES).lstrip()
    is_one_document = head.startswith("{") and not re.search(r"\}\s*\n\{", head)
    return is_one_document and bool(_SECTION.search(head) and _OWN_KEY.search(head))


def _decoded(source: Source, kind: type[_Document]) -> _Document:
    with source.open() as file:
        content = (
            b""
            if source.size > MAX_BYTES
            else file.read(MAX_BYTES + 1 if source.compression else source.size)
        )
    if max(source.size, len(content)) > MAX_BYTES:
        raise DataError(
            f"{source.path} is over the limit of 2 GiB for a COCO file. Divide it into several."
        )
    start = len(codecs.BOM_UTF8) * content.startswith(codecs.BOM_UTF8)
    try:
        return msgspec.json.decode(memoryview(content)[start:], type=kind, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DataError(f"{source.path} is not in COCO's format: {error}.") from None


def _box(item: _Object, names: dict[str, str], path: str, line: int) -> Box:
    edges, name = NO_EDGES, names.get(str(item.category_id))
    if item.bbox and len(item.bbox) == 4:
        left, top, width, height = (math.nan if number is None else number for number in item.bbox)
        edges = left, top, left + width, top + height
    fault = "" if name else "has the id of none of the file's categories"
    return Box(
        name or str(item.category_id), edges, path, line, item.area, bool(item.iscrowd), fault=fault
    )
