"""Converts, with Pillow, the images that TensorFlow would decode wrongly or not at all.

All other images keep their bytes. TensorFlow ignores a photo's orientation and drops transparency.
For a BMP with a palette, it returns the palette's indices in place of the colours.
"""

import io
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from transforms.columns.image import MAX_PIXELS, Size, size_of

if TYPE_CHECKING:
    from PIL.Image import Image

DAMAGE = OSError, SyntaxError, ValueError, EOFError
"""What Pillow raises for a file that it cannot read."""

_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF")
"""The formats that Pillow may open. It knows many more, and runs Ghostscript for one of them."""
_DECODED_ALIKE = {
    "JPEG": ("L", "RGB"),
    "MPO": ("L", "RGB"),
    "PNG": ("1", "L", "LA", "I;16", "P", "RGB", "RGBA"),
    "GIF": ("L", "P"),
    "BMP": ("RGB",),
    "WEBP": ("RGB", "RGBA"),
}
_ORIENTATION, _UPRIGHT, _JPEG_QUALITY = 0x0112, 1, 95
_BMP_BITS_AT = 28


class Unusable(Exception):
    """An image cannot be stored. The message follows a column's name: "is an image that ..."."""


@dataclass(frozen=True)
class Geometry:
    """An image's width and height once it is upright, and the EXIF orientation that makes it so."""

    size: tuple[int, int]
    orientation: int = _UPRIGHT

    @property
    def is_turned(self) -> bool:
        """Whether the image is stored otherwise than a viewer shows it."""
        return self.orientation in range(2, 9)

    @property
    def stored_size(self) -> tuple[int, int]:
        """The width and the height of the pixels in the file."""
        return self.size[::-1] if self.orientation in range(5, 9) else self.size


def checked(content: bytes, known_sizes: Mapping[bytes, Size]) -> Geometry:
    """Returns an image's geometry. Raises `Unusable` unless it can be stored, or converted.

    Args:
        known_sizes: The sizes of some files that are known to decode.
    """
    stored, reason = converted(content)
    if not (size := known_sizes.get(stored) or size_of(stored)):
        raise Unusable("is an image that does not decode")
    return Geometry(
        size, opened(content).getexif().get(_ORIENTATION, _UPRIGHT) if reason else _UPRIGHT
    )


def opened(content: bytes) -> "Image":
    """Opens an image without decoding it."""
    from PIL import Image

    warnings.filterwarnings("ignore", module="PIL")  # PIL warns of damaged metadata and of size.
    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
    except Image.DecompressionBombError:
        raise Unusable(f"is an image over the limit of {MAX_PIXELS:,} pixels") from None
    return image


def converted(content: bytes) -> tuple[bytes, str | None]:
    """Returns the bytes to store, and why the image was converted, or None if it was not."""
    try:
        image = opened(content)
        reason = _reason_to_convert(image, content)
        return (_encoded(image), reason) if reason else (content, None)
    except DAMAGE:
        return content, None  # TensorFlow may be able to decode what Pillow cannot.


def _reason_to_convert(image: "Image", content: bytes) -> str | None:
    if image.mode not in _DECODED_ALIKE.get(image.format or "", ()):
        return f"{image.format} in the mode {image.mode}"
    if image.format == "BMP" and content[_BMP_BITS_AT] == 16:
        return "BMP of 16 bits"
    # A PNG would be decoded in search of an orientation at its end, where viewers ignore it.
    if "exif" in image.info and image.getexif().get(_ORIENTATION, _UPRIGHT) in range(2, 9):
        return "turned by EXIF"
    if image.has_transparency_data and np.asarray(image.convert("RGBA"))[..., 3].min() < 255:
        return "partly transparent"
    return None


def _encoded(image: "Image") -> bytes:
    """Encodes an image upright and opaque, as a PNG or a JPEG.

    A JPEG stays a JPEG, since a PNG of a photo would be ten times as large.
    """
    from PIL import ImageOps

    file, upright = io.BytesIO(), ImageOps.exif_transpose(image)
    if image.format in ("JPEG", "MPO"):
        _opaque(upright).save(file, "JPEG", quality=_JPEG_QUALITY, subsampling=0)
    else:
        _opaque(upright).save(file, "PNG", compress_level=3, icc_profile=None)
    return file.getvalue()


def _opaque(image: "Image") -> "Image":
    """Returns the image in RGB on white, or in 16-bit grey if its pixels have over 8 bits."""
    from PIL import Image

    if image.mode.startswith(("I", "F")):
        levels = np.asarray(image)
        if image.mode == "F" or levels.min() < 0 or levels.max() >= 2**16:
            raise Unusable("is an image of floats, or of more than 16 bits. Store it as an array")
        return Image.fromarray(levels.astype(np.uint16))
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
