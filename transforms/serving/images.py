"""Refuses the images that a build converts, since the graph would decode them to other pixels."""

from transforms.lazy import Tensor, tf
from transforms.serving.checks import require

_END_BYTES = 2**17
"""Metadata lies at the start of a file, or in WebP at its end."""

_DECODED_ALIKE = r"|\xff\xd8.*|\x89PNG.*|GIF8.*|RIFF....WEBP.*|BM.{26}[\x18\x20].*"
_TURNED = (
    r"\x12\x01\x03\x00\x01\x00\x00\x00[\x02-\x08]\x00"
    r"|\x01\x12\x00\x03\x00\x00\x00\x01\x00[\x02-\x08]"
)
_UPRIGHT = r"\x12\x01\x03\x00\x01\x00\x00\x00\x01\x00|\x01\x12\x00\x03\x00\x00\x00\x01\x00\x01"
"""EXIF's entry for the orientation, in either byte order. A thumbnail may have a later one."""
_CMYK = r"\xff\xd8.*\xff[\xc0-\xc2]\x00\x14\x08....\x04.*"
_GIF_WITH_TRANSPARENCY = r"GIF8.*\x21\xf9\x04[\x01\x03\x05\x07\x09\x0b\x0d\x0f]...\x00.*"
_MAY_HAVE_ALPHA = r"\x89PNG.{21}[\x04\x06].*|\x89PNG.*tRNS.*|RIFF....WEBPVP8[LX].*"


def _checked_images(encoded: Tensor, name: str) -> Tensor:
    """Returns a vector of images, or fails for a turned, transparent or rare kind of one."""
    text = tf.map_fn(_ends_as_text, encoded)

    def matches(pattern: str, subject: Tensor = text) -> Tensor:
        return tf.strings.regex_full_match(subject, f"(?s){pattern}")

    before_upright = tf.strings.regex_replace(text, f"(?s)({_UPRIGHT}).*", "")
    is_turned = matches(f".*({_TURNED}).*", before_upright)
    with_alpha = tf.where(matches(_MAY_HAVE_ALPHA), encoded, "")
    is_transparent = matches(_GIF_WITH_TRANSPARENCY) | tf.map_fn(
        _is_transparent, with_alpha, fn_output_signature=tf.bool
    )
    return require(
        encoded,
        matches(_DECODED_ALIKE) & ~(is_turned | is_transparent | matches(_CMYK)),
        f"Column {name!r} has an image that is turned by EXIF, transparent, or in a rare format."
        " Send upright RGB or grey JPEG or PNG, on a white ground.",
    )


def _ends_as_text(encoded: Tensor) -> Tensor:
    """Returns a file's first and last bytes as Latin-1, since patterns match only UTF-8."""
    codes = tf.io.decode_raw(encoded, tf.uint8)
    ends = tf.concat([codes[:_END_BYTES], codes[_END_BYTES:][-_END_BYTES:]], axis=0)
    return tf.strings.unicode_encode(tf.cast(ends, tf.int32), "UTF-8")


def _is_transparent(encoded: Tensor) -> Tensor:
    def has_clear_pixel(channels: int) -> Tensor:
        pixels = tf.io.decode_image(encoded, channels, expand_animations=False)
        return tf.reduce_any(pixels[..., 3:] < tf.uint8.max)

    def by_format() -> Tensor:
        is_webp = tf.strings.substr(encoded, 0, 4) == "RIFF"  # It decodes only to its own channels.
        return tf.cond(is_webp, lambda: has_clear_pixel(0), lambda: has_clear_pixel(4))

    return tf.cond(encoded == "", lambda: False, by_format)


def _checked_masks(encoded: Tensor, name: str) -> Tensor:
    heads = tf.map_fn(_ends_as_text, tf.strings.substr(encoded, 0, 32))
    is_grey_png = tf.strings.regex_full_match(heads, r"(?s)|\x89PNG.{20}[\x08\x10]\x00.*")
    return require(encoded, is_grey_png, f"Column {name!r} has a mask that is no grey PNG.")


CHECKS = {"image": _checked_images, "mask": _checked_masks}
"""For each column type, a function that takes a vector of files and the column's name."""
