"""Draws a few stored images with their boxes or masks, and charts the boxes' sizes."""

import base64
import colorsys
import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from pipeline.input import images
from pipeline.write.report import charts
from pipeline.write.report.sample import Samples, SplitSample
from transforms.columns import boxes
from transforms.features.stored import StoredFeatures

if TYPE_CHECKING:
    from PIL.Image import Image

_DRAWN_IMAGES, _DRAWN_BOXES, _CHARTED_MASKS = 6, 100, 50
_LONGEST_SIDE, _CHARTED_SIDE = 360, 64


@dataclass(frozen=True)
class DrawnBox:
    """A box whose edges are percentages of its image's size."""

    name: str
    colour: str
    top: float
    left: float
    bottom: float
    right: float


@dataclass(frozen=True)
class Drawing:
    """A small JPEG as a data URL, and the boxes that the page lays over it."""

    title: str
    url: str
    boxes: list[DrawnBox]


Chart = Drawing | charts.Histogram | charts.Bars | None


def of_feature(samples: Samples, name: str, features: StoredFeatures) -> Iterator[Chart]:
    """Yields the charts and drawings of a feature of boxes or of masks, and none for any other."""
    first = next(iter(samples.values()))
    if features[name].numbers_boxes:
        sizes = {split: _sizes(sample) for split, sample in samples.items()}
        yield charts.histogram("Size of a box, as a share of its image's", sizes)
        yield from _with_boxes(first, name)
    elif features[name].raw_type == "mask" and not features[name].shape:
        ids = {split: _pixels(sample.items(name)) for split, sample in samples.items()}
        yield charts.bars("Pixels by id", ids, lambda values: list(map(str, values)))
        photos = [
            other
            for other in features
            if features[other].raw_type == "image" and not features[other].shape
        ]
        yield from _with_masks(first, name, photos[0] if photos else None)


def _sizes(sample: SplitSample) -> np.ndarray:
    top, left, bottom, right = map(sample.items, boxes.CORNERS)
    return np.sqrt((bottom - top) * (right - left))


def _with_boxes(sample: SplitSample, name: str) -> Iterator[Drawing]:
    keys = boxes.CLASS_NAMES, name, *boxes.CORNERS
    rows = zip(*(sample.features[key].rows() for key in keys), strict=True)  # type: ignore[union-attr]
    with_boxes = [(row, lists) for row, lists in enumerate(rows) if len(lists[0])]
    for row, lists in with_boxes[:_DRAWN_IMAGES]:
        drawn = [
            DrawnBox(
                text.decode()[:40],
                "#{:02x}{:02x}{:02x}".format(*_colour(class_id)),
                *(100 * float(edge) for edge in edges),
            )
            for text, class_id, *edges in zip(*lists, strict=True)
        ]
        if image := _thumbnail(sample.items(boxes.IMAGE)[row]):
            yield Drawing(
                sample.items(boxes.FILE_NAME)[row].decode()[:200], _url(image), drawn[:_DRAWN_BOXES]
            )


def _with_masks(sample: SplitSample, name: str, photo: str | None) -> Iterator[Drawing]:
    from PIL import Image

    for row, content in enumerate(sample.items(name)[:_DRAWN_IMAGES]):
        image = _thumbnail(sample.items(photo or name)[row])
        if not (content and image):
            continue
        ids = np.asarray(images.opened(content).resize(image.size, Image.Resampling.NEAREST))
        present, places = np.unique(ids, return_inverse=True)
        colours = np.array([_colour(class_id) for class_id in present.tolist()])[
            places.reshape(ids.shape)
        ]
        plain = np.asarray(image)
        pixels = np.where(ids[..., None] > 0, (plain + 2 * colours) // 3, plain)
        title = f"ids {', '.join(map(str, present[:12]))}"
        yield Drawing(title, _url(Image.fromarray(pixels.astype(np.uint8))), [])


def _pixels(masks: np.ndarray) -> pa.Array:
    from PIL import Image

    size = _CHARTED_SIDE, _CHARTED_SIDE
    small = [
        images.opened(mask).resize(size, Image.Resampling.NEAREST)
        for mask in masks[:_CHARTED_MASKS]
        if mask
    ]
    return pa.array(np.array(list(map(np.asarray, small)), np.int64).reshape(-1))


def _thumbnail(content: bytes) -> "Image | None":
    """Returns None for an image that is missing, or that only TensorFlow can decode."""
    from PIL import ImageOps

    try:
        image = images.opened(content)
        image.draft("RGB", (_LONGEST_SIDE, _LONGEST_SIDE))
        return ImageOps.contain(image.convert("RGB"), (_LONGEST_SIDE, _LONGEST_SIDE))
    except images.DAMAGE:
        return None


def _colour(class_id: int) -> tuple[int, ...]:
    """Steps round the hues by the golden ratio, which keeps any few ids apart."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(class_id * 0.618 % 1, 0.75, 1))


def _url(image: "Image") -> str:
    image.save(file := io.BytesIO(), "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
