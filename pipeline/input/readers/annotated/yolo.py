"""YOLO: a text file for each image with a line for each box, as Darknet and Ultralytics have."""

import math
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.config.loading import parse_yaml
from pipeline.errors import ConfigError
from pipeline.input import split_names
from pipeline.input.annotations.boxes import NO_EDGES, Annotation, Box, Edges
from pipeline.input.readers.annotated.base import IMAGE, ImageRow, above, first_present, text_of
from pipeline.input.readers.annotated.per_image import LIST_SUFFIX, PerImageReader, entries_of
from pipeline.input.readers.base import Layout
from pipeline.input.readers.images import Images
from pipeline.input.sources import Source
from pipeline.runtime import paths, storage

_IMAGE_FOLDER = re.compile(r"(.*/)(?:jpeg)?images(/.*)", re.IGNORECASE)
_LABEL_FOLDERS = "labels", "Labels", "annotations", "Annotations"
_NAME_FILES = "data.yaml", "dataset.yaml", "obj.names", "classes.names", "classes.txt"
_BOX_LINE = re.compile(r"\s*\d+(\.0*)?([ \t]+[-+.\deE]+){4,}\s*")
_PROBED_FILES, _PROBED_IMAGES, _HEAD_BYTES = 50, 5, 4096


@dataclass(frozen=True)
class Yolo(PerImageReader):
    """A line is a class's index, and a centre and a size as shares of the upright image."""

    def recognises(self, files: Sequence[Source]) -> bool:
        if len(files) == 1:
            return (
                files[0].suffix in (".yaml", ".yml")
                and {"names", "train"} <= _settings(files).keys()
            )
        stems = {_stem(file.path) for file in _images(files)}
        labels = [
            file
            for file in files
            if file.suffix == ".txt" and file.size and _stem(file.path) in stems
        ]
        labels = labels[:_PROBED_FILES] or self._labels_apart(_images(files))
        return any(_BOX_LINE.fullmatch(_first_line(file)) for file in labels)

    def layout(self, files: Sequence[Source]) -> Layout:
        names = self.options.class_names or _class_names(files) or _class_names(_above(files))
        options = self.options.changed(class_names=names or None)
        if options.is_split:
            return Layout(options)
        images = [file.path for file in _images(files)]
        of_images = {label for path in images for label in self.annotation_paths(path)}
        folders = set(map(above, of_images))
        labels = [file for file in files if file.suffix == ".txt" and above(file.path) in folders]
        orphans = [
            file.path
            for file in labels
            if file.path not in of_images and _BOX_LINE.fullmatch(_first_line(file))
        ]
        findings = split_names.left_out(orphans, "have boxes, and no image of their name")
        groups = _described_splits(files) or split_names.by_split(
            file.path for file in _lists(files)
        )
        if groups:
            findings += split_names.left_out(_unlisted(images, groups), "are in no list of a split")
        split, of_splits = split_names.with_splits(
            options, groups or split_names.by_split(map(above, images))
        )
        return Layout(split if groups or split.is_split else options, [*findings, *of_splits])

    def chosen(self, files: Sequence[Source]) -> Sequence[Source]:
        return _images(files) or [file for file in files if _is_list(file)]

    def listed_classes(self, sources: Sequence[Source]) -> list[str]:
        return list(self.options.class_names or ())

    def entry_path(self, listing: Source, entry: str) -> str:
        """A list's paths often start on another machine, so their ends are tried too."""
        candidates = list(_ends(entry, above(listing.path)))
        return first_present(candidates) or candidates[0]

    def annotation_paths(self, path: str) -> list[str]:
        beside = posixpath.splitext(path)[0] + ".txt"
        in_images = _IMAGE_FOLDER.fullmatch(beside)
        apart = (
            [f"{in_images[1]}{folder}{in_images[2]}" for folder in _LABEL_FOLDERS]
            if in_images
            else []
        )
        return [*apart, beside]

    def row_of(self, line: int, path: str, annotation: Source | None) -> ImageRow:
        boxes = None
        if annotation:
            lines = enumerate(map(str.split, text_of(annotation).splitlines()), 1)
            boxes = [self._box(cells, annotation.path, number) for number, cells in lines if cells]
        name = posixpath.basename(path)
        return ImageRow(
            line, Annotation(name, boxes, are_shares=True, drawn_on="upright"), {IMAGE: path}
        )

    def _labels_apart(self, images: Sequence[Source]) -> list[Source]:
        """Finds the labels of the first images, where the input is only the folder `images`."""
        paths = (self.annotation_paths(image.path)[:-1] for image in images[:_PROBED_IMAGES])
        return [Source(path) for path in map(first_present, paths) if path]

    def _box(self, cells: list[str], path: str, line: int) -> Box:
        try:
            index, *numbers = map(float, cells)
        except ValueError:
            return Box(cells[0], NO_EDGES, path, line, fault="is not a line of numbers")
        names, edges = self.options.class_names, _edges(numbers)
        if not (index.is_integer() and 0 <= index < (len(names) if names else math.inf)):
            return Box(cells[0], edges, path, line, fault="has the index of no class")
        return Box(names[int(index)] if names else str(int(index)), edges, path, line)


def _edges(numbers: list[float]) -> Edges:
    """Returns the edges of a box, which may have a score after it, or of a polygon."""
    if len(numbers) in (4, 5):
        x, y, width, height = numbers[:4]
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2
    if len(numbers) < 6 or len(numbers) % 2 or not all(map(math.isfinite, numbers)):
        return NO_EDGES
    return min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _first_line(file: Source) -> str:
    return text_of(file, _HEAD_BYTES).strip().partition("\n")[0].strip()


def _images(files: Sequence[Source]) -> list[Source]:
    return [file for file in files if file.suffix in Images.suffixes]


def _is_list(file: Source) -> bool:
    return file.suffix == LIST_SUFFIX and _first_line(file).lower().endswith(Images.suffixes)


def _lists(files: Sequence[Source]) -> list[Source]:
    """Returns the lists that are named after a split."""
    named = (
        file
        for file in files
        if split_names.SPLITS_BY_WORD.keys() & split_names.words_in(_stem(file.path))[:1]
    )
    return list(filter(_is_list, named))


def _unlisted(images: Sequence[str], groups: dict[str, list[str]]) -> list[str]:
    """Returns the images that are in none of the splits' folders, and in none of their lists."""
    places = [place for split_places in groups.values() for place in split_places]
    folders = tuple(f"{place}/" for place in places)
    listed = {
        posixpath.basename(entry.replace("\\", "/"))
        for place in places
        if place.endswith(LIST_SUFFIX)
        for _, entry in entries_of(Source(place))
    }
    return [
        path
        for path in images
        if not path.startswith(folders) and posixpath.basename(path) not in listed
    ]


def _ends(entry: str, folder: str) -> Iterator[str]:
    """Yields a relative path from a folder, and then the same without ever more of its start."""
    parts = [part for part in entry.replace("\\", "/").split("/") if part]
    for start in range(max(len(parts), 1)):
        yield paths.absolute("./" + "/".join(parts[start:]), folder)


def _settings(files: Sequence[Source]) -> dict[str, Any]:
    """Returns the keys of the data set's YAML file, and its folder under "", if it has one."""
    for file in (file for file in files if file.suffix in (".yaml", ".yml")):
        settings = parse_yaml(text_of(file), file.path)
        if isinstance(settings, dict) and "names" in settings:
            if "kpt_shape" in settings:
                raise ConfigError(
                    f"{file.path} is for poses, whose lines are no boxes or polygons."
                )
            return {**settings, "": above(file.path)}
    return {}


def _described_splits(files: Sequence[Source]) -> dict[str, list[str]]:
    """Returns the folders and lists that the YAML file gives each split."""
    settings, seen = _settings(files), set()
    groups: dict[str, list[str]] = {}
    for key in "train", "val", "test":
        entries = settings.get(key) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            candidates = [
                *_ends(str(entry), settings[""]),
                *_ends(f"{settings.get('path')}/{entry}", settings[""]),
            ]
            inside = [path for path in candidates if f"{path}/".startswith(settings[""] + "/")]
            found = next(
                (path for path in [*inside, *candidates] if storage.match(path, bool)), None
            )
            if not found and key == "train":
                raise ConfigError(
                    f"{settings['']} does not have the images {entry!r} that its YAML file names."
                )
            if found and found not in seen:
                groups.setdefault(split_names.SPLITS_BY_WORD[key], []).append(found)
                seen.add(found)
    return groups


def _class_names(files: Sequence[Source]) -> tuple[str, ...]:
    names = _settings(files).get("names")
    if isinstance(names, dict):
        by_index = {str(index): name for index, name in names.items()}
        names = [by_index.get(str(index), index) for index in range(len(by_index))]
    lists = [file for file in files if file.path.endswith((".names", ".labels", "/classes.txt"))]
    if not names and lists:
        names = map(str.strip, text_of(lists[0]).strip().splitlines())
    return tuple(map(str, names or ()))


def _above(files: Sequence[Source]) -> list[Source]:
    """Returns the nearest file of class names in the three folders above the first file."""
    candidates = (
        f"{above(files[0].path, levels)}/{name}" for levels in (1, 2, 3) for name in _NAME_FILES
    )
    found = first_present(candidates)
    return [Source(found)] if found else []
