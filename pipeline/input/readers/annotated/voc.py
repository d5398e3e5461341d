"""Pascal VOC: an XML file for each image, and perhaps lists of splits under `ImageSets`."""

import math
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, ParseError

import defusedxml
import defusedxml.ElementTree

from pipeline.input import split_names
from pipeline.input.annotations.boxes import Annotation, Box, stated_size
from pipeline.input.images import Unusable
from pipeline.input.readers.annotated.base import (
    IMAGE,
    ImageRow,
    above,
    first_present,
    text_of,
    within_layout,
)
from pipeline.input.readers.annotated.per_image import LIST_SUFFIX, PerImageReader, entries_of
from pipeline.input.readers.base import MAX_RECORD_BYTES, Layout
from pipeline.input.readers.images import Images
from pipeline.input.sources import Source
from pipeline.messages.findings import Finding

MASK = "mask"

_LIST = re.compile(r"/ImageSets/(?:Main/)?(train|trainval|val|test)\.txt$")
_LIST_SPLITS = {"train": "train", "trainval": "train", "val": "eval", "test": "test"}
_IMAGE_FOLDERS = "JPEGImages", "images", "Images"
_EDGES = "xmin", "ymin", "xmax", "ymax"
_PROBED_FILES, _HEAD_BYTES = 5, 1024


@dataclass(frozen=True)
class Voc(PerImageReader):
    """The column `mask` has the image's file in `SegmentationClass`, if the config uses it."""

    sparse = True

    def recognises(self, files: Sequence[Source]) -> bool:
        return bool(_lists(files)) or any(
            "<annotation" in text_of(file, _HEAD_BYTES) for file in _xml(files)[:_PROBED_FILES]
        )

    def layout(self, files: Sequence[Source]) -> Layout:
        annotations = [file.path for file in _xml(files)]
        if self.options.is_split or not annotations:
            return Layout(self.options)
        if lists := _lists(files):
            return self._by_lists(lists, annotations)
        stems = set(map(_stem, annotations))
        images = [
            file.path
            for file in files
            if file.suffix in Images.suffixes and "/Segmentation" not in file.path
        ]
        unannotated = [path for path in images if _stem(path) not in stems]
        findings = split_names.left_out(unannotated, "are images with no XML file of their name")
        options, of_splits = split_names.with_splits(
            self.options, split_names.by_split(map(above, annotations))
        )
        return Layout(options if options.is_split else self.options, [*findings, *of_splits])

    def chosen(self, files: Sequence[Source]) -> Sequence[Source]:
        return _xml(files) or [file for file in files if file.suffix == LIST_SUFFIX]

    def entry_path(self, listing: Source, entry: str) -> str:
        root = listing.path.rpartition("/ImageSets/")[0] or above(listing.path)
        name = within_layout(re.sub(r"\s+(-1|0|1)$", "", entry))  # A class's list has flags.
        paths = [f"{root}/{folder}/{name}.xml" for folder in ("Annotations", "annotations")]
        return first_present(paths) or paths[0]

    def annotation_paths(self, path: str) -> list[str]:
        return [path]

    def row_of(self, line: int, path: str, annotation: Source | None) -> ImageRow:
        if not annotation:
            raise Unusable("names an image that has no XML file")
        root = _parsed(annotation)
        image = self._image_of(path, within_layout(root.findtext("filename") or ""))
        boxes = [_box(element, path) for element in root.findall("object")]
        size = stated_size(_number(root, "size/width"), _number(root, "size/height"))
        cells: dict[str, str | None] = {IMAGE: image}
        if MASK in (self.columns or ()):
            cells[MASK] = first_present([f"{above(path, 2)}/SegmentationClass/{_stem(path)}.png"])
        return ImageRow(line, Annotation(posixpath.basename(image), boxes, size), cells)

    def _image_of(self, path: str, stated: str) -> str:
        """Finds the image of an XML file's name, or else the one that the file names."""
        usual = [*(f"{above(path, 2)}/{folder}" for folder in _IMAGE_FOLDERS), above(path)]
        endings = [
            posixpath.splitext(stated)[1],
            *Images.suffixes,
            *map(str.upper, Images.suffixes),
        ]
        names = [*(_stem(path) + ending for ending in dict.fromkeys(endings) if ending), stated]
        folders = [self.options.images] if self.options.images else usual
        paths = (f"{folder}/{name}" for name in names for folder in folders)
        return first_present(paths) or f"{folders[0]}/{names[0]}"

    def _by_lists(self, lists: dict[Source, str], annotations: Sequence[str]) -> Layout:
        """A list of which no image is annotated, as VOC 2012's test, is left out."""
        groups: dict[str, list[str]] = {}
        unlisted, unannotated = set(annotations), []
        for listing, split in lists.items():
            named = {self.entry_path(listing, entry) for _, entry in entries_of(listing)}
            if named.isdisjoint(annotations):
                unannotated.append(listing.path)
            else:
                groups.setdefault(split, []).append(listing.path)
                unlisted -= named
        options, _ = split_names.with_splits(self.options, groups)
        findings: list[Finding] = split_names.left_out(
            unannotated, "list only images with no XML file"
        )
        if not groups:
            return Layout(self.options, findings)
        return Layout(
            options, findings + split_names.left_out(sorted(unlisted), "are in no list of a split")
        )


def _xml(files: Sequence[Source]) -> list[Source]:
    return [file for file in files if file.suffix == ".xml"]


def _lists(files: Sequence[Source]) -> dict[Source, str]:
    """Returns the split of each list. `trainval` counts only where there is no `train`."""
    names = {file: match[1] for file in files if (match := _LIST.search(file.path))}
    lists = {}
    for file, name in names.items():
        beside = {names[other] for other in names if above(other.path) == above(file.path)}
        replaced = {"trainval"} if "train" in beside else {"val"} if "trainval" in beside else set()
        if name not in replaced:
            lists[file] = _LIST_SPLITS[name]
    return lists


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _parsed(file: Source) -> Element:
    if file.size > MAX_RECORD_BYTES:
        raise Unusable(f"is an XML file over the limit of {MAX_RECORD_BYTES // 2**20} MiB")
    try:
        with file.open() as content:
            root = defusedxml.ElementTree.fromstring(content.read())
    except defusedxml.DefusedXmlException:
        raise Unusable("is XML that declares entities, which are never expanded") from None
    except (ParseError, ValueError, LookupError) as error:
        raise Unusable(f"is not well-formed XML. The parser says: {error}") from None
    if root.tag != "annotation":
        raise Unusable("is XML without an `annotation`")
    return root


def _box(element: Element, path: str) -> Box:
    left, top, right, bottom = (_number(element, f"bndbox/{edge}") for edge in _EDGES)
    is_difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "true")
    return Box(
        element.findtext("name") or "", (left, top, right, bottom), path, is_difficult=is_difficult
    )


def _number(element: Element, path: str) -> float:
    try:
        return float(element.findtext(path) or "")
    except ValueError:
        return math.nan
