"""An image's boxes as every format's reader gives them, and as they are checked and stored."""

import math
import unicodedata
from collections.abc import Mapping
from typing import Any

import msgspec

from pipeline.input.annotations.frames import Turn
from pipeline.input.annotations.log import AnnotationLog
from pipeline.input.images import Geometry
from transforms.columns import boxes as keys

Edges = tuple[float, float, float, float]
"""A box's left, top, right and bottom edges."""

NO_EDGES: Edges = (math.nan,) * 4
_OVERSHOOT = 1.001
"""How many pixels a box may reach past its image, and be clipped."""


class Box(msgspec.Struct, array_like=True, gc=False):
    """One object.

    Attributes:
        file, line: Where a user finds it.
        area: The object's own area in pixels, if the format has it.
        fault: Why the reader could not read it.
    """

    name: str
    edges: Edges
    file: str
    line: int = 1
    area: float | None = None
    is_crowd: bool = False
    is_difficult: bool = False
    fault: str = ""

    def described(self, image: str) -> str:
        """Returns the box as `rejected/` shows it."""
        return " ".join([f"{image}:", self.name, *(f"{edge:g}" for edge in self.edges)])


class Annotation(msgspec.Struct, array_like=True):
    """The boxes of one image. A reader's column of boxes holds this, as MessagePack.

    Attributes:
        image: The image's name, as the data set spells it.
        boxes: None if the image has no annotation file.
        size: The width and the height that the annotation gives the image.
        are_shares: Whether the edges are shares of the image's size, and not pixels.
        drawn_on: As `input.drawn_on`, if the format has a rule.
    """

    image: str
    boxes: list[Box] | None
    size: tuple[int, int] | None = None
    are_shares: bool = False
    drawn_on: str | None = None
    source_id: str = ""

    def cell(self) -> bytes:
        """Returns the annotation as a reader's cell."""
        return msgspec.msgpack.encode(self)


def stated_size(width: float | None, height: float | None) -> tuple[int, int] | None:
    """Returns the size that an annotation states, or None. Some tools write 0 for unknown."""
    if width and height and 0 < width < 2**31 and 0 < height < 2**31:
        return round(width), round(height)
    return None


def stored(
    cell: bytes,
    image: Geometry,
    drawn_on: str | None,
    replace: Mapping[str, str],
    log: AnnotationLog,
) -> bytes:
    """Returns the good boxes of a reader's cell as a column's value, and logs the others.

    Raises `Unusable` if the annotation is for an image of another size.
    """
    annotation = msgspec.msgpack.decode(cell, type=Annotation)
    turn = Turn.of(image, annotation.size, drawn_on or annotation.drawn_on)
    log.boxes += len(annotation.boxes or ())
    log.unannotated += annotation.boxes is None
    log.in_doubt += [annotation.image] if turn.is_in_doubt and annotation.boxes else []

    frame = turn.frame_of(image) * 2
    lists: dict[str, list[Any]] = {key: [] for key in keys.LISTS}
    for box in annotation.boxes or ():
        pairs = zip(box.edges, frame, strict=True)
        shares = box.edges if annotation.are_shares else [edge / size for edge, size in pairs]
        name = tidy(box.name)
        if fault := box.fault or _fault(name, tuple(shares), frame):
            log.reject(
                box.file, box.line, f"has a box that {fault}", box.described(annotation.image)
            )
            continue
        left, top, right, bottom = turn.corners(*map(_clipped, shares))
        area = box.area or (right - left) * (bottom - top) * math.prod(image.size)
        values = {
            keys.XMIN: left,
            keys.YMIN: top,
            keys.XMAX: right,
            keys.YMAX: bottom,
            keys.AREA: area,
        }
        flags = {keys.IS_CROWD: int(box.is_crowd), keys.IS_DIFFICULT: int(box.is_difficult)}
        for key, value in {
            **values,
            **flags,
            keys.CLASS_NAMES: replace.get(name, name).encode(),
        }.items():
            lists[key].append(value)
    lists[keys.FILE_NAME], lists[keys.SOURCE_ID] = (
        [annotation.image.encode()],
        [annotation.source_id.encode()],
    )
    return keys.serialized(lists)


def tidy(name: str) -> str:
    """Trims and normalizes a class's name, as the parser does to any string."""
    return unicodedata.normalize("NFC", name.strip())


def _fault(name: str, shares: tuple[float, ...], frame: tuple[int, ...]) -> str | None:
    if not name:
        return "has no class"
    if not all(map(math.isfinite, shares)):
        return "does not have four numbers"
    if shares[2] <= shares[0] or shares[3] <= shares[1]:
        return "has no area"
    overshoots = (
        abs(share - _clipped(share)) * size for share, size in zip(shares, frame, strict=True)
    )
    left, top, right, bottom = map(_clipped, shares)
    is_outside = max(overshoots) > _OVERSHOOT or right <= left or bottom <= top
    return "reaches outside its image" if is_outside else None


def _clipped(share: float) -> float:
    return min(max(share, 0.0), 1.0)
