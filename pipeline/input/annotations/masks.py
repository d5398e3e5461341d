"""Reads the class ids of a segmentation mask, and stores them as a grey PNG."""

import io

import numpy as np

from pipeline.input import images
from pipeline.input.annotations.frames import Turn
from pipeline.input.images import Geometry, Unusable
from transforms.columns.spelling import Column

_PLAIN_PNG = b"\x08\x00"
"""The depth and the colour type in the header of a grey PNG of 8 bits."""


_VOC_COLOURS = np.packbits(
    np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], 1, 9, "little").reshape(256, 3, 3), 1
)[:, 0]
"""VOC deals the bits of an id, lowest first, to the highest bits of red, green and blue in turn."""


def converted(content: bytes, column: Column) -> tuple[bytes, None]:
    """Returns a mask as a grey PNG. Of a palette, the indices are the ids."""
    is_plain = content.startswith(b"\x89PNG") and content[24:26] == _PLAIN_PNG
    return content if is_plain or not content else _encoded(_ids_of(content, column)), None


def aligned(
    content: bytes, column: Column, image: Geometry | None, drawn_on: str | None
) -> tuple[bytes, Turn]:
    """Returns a mask that lies on its upright image, or raises `Unusable`.

    It may be smaller or larger than the image, if it has the same proportions.
    """
    ids = _ids_of(content, column)
    if not image:
        return content, Turn()
    height, width = ids.shape
    frames = image.size, image.stored_size
    alike = [frame for frame in frames if abs(width * frame[1] - height * frame[0]) < max(frame)]
    turn = Turn.of(image, None if len(alike) == 2 else next(iter(alike), (width, height)), drawn_on)
    is_turned = turn.transposes or turn.flips_x or turn.flips_y
    return _encoded(turn.pixels(ids)) if is_turned else content, turn


def _ids_of(content: bytes, column: Column) -> np.ndarray:
    try:
        mask = images.opened(content)
        levels = np.asarray(mask)
    except images.DAMAGE:
        raise Unusable("is a mask that does not decode") from None
    if mask.format in ("JPEG", "MPO"):
        raise Unusable("is a JPEG, whose compression has changed the ids. Save masks as PNG")
    if mask.mode in ("RGB", "RGBA") and column.colours:
        levels = _by_colour(
            levels, _VOC_COLOURS if column.colours == "voc" else np.array(column.colours)
        )
    elif levels.ndim == 3:
        colours = levels[..., : -1 if mask.mode.endswith("A") else None]
        if (colours != colours[..., :1]).any():
            raise Unusable("is a mask in colours, which are no ids. See the column's `colours`")
        levels = levels[..., 0]
    ids = levels.astype(np.uint16)
    if (ids != levels).any():
        raise Unusable("is a mask with other values than whole numbers from 0 to 65,535")
    return ids


def _by_colour(pixels: np.ndarray, colours: np.ndarray) -> np.ndarray:
    found, known = (
        levels[..., :3].astype(np.int32) @ [2**16, 2**8, 1] for levels in (pixels, colours)
    )
    order = np.argsort(known, kind="stable")
    ids = order.take(np.searchsorted(known, found, sorter=order), mode="clip")
    if (known[ids] != found).any():
        raise Unusable("is a mask with a colour that is none of the column's `colours`")
    return ids


def _encoded(ids: np.ndarray) -> bytes:
    from PIL import Image

    file, narrow = io.BytesIO(), ids.astype(np.min_scalar_type(ids.max()), order="C")
    Image.fromarray(narrow).save(file, "PNG", compress_level=3)
    return file.getvalue()
