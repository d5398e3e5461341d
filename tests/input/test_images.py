import io

import numpy as np
import pytest
from PIL import Image

from pipeline.input import images
from transforms.columns import TYPES
from transforms.columns.image import jpeg_sizes
from transforms.lazy import tf

RED = Image.new("RGB", (16, 16), (255, 0, 0))


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def pixels(content, size=(16, 16)):
    """Returns what a model gets, from 0 to 255."""
    stored = tf.constant([images.converted(content)[0]])
    return TYPES["image"].decode(stored, {"pixels": [*size, 3], "range": [0, 255]})[0].numpy()


@pytest.mark.parametrize(
    ("mode", "kind", "is_converted"),
    [
        *[(mode, "PNG", False) for mode in ("RGB", "RGBA", "P", "L", "1")],
        *[("RGB", kind, False) for kind in ("JPEG", "BMP", "WEBP", "GIF")],
        *[(mode, "BMP", True) for mode in ("P", "L", "1")],
        ("CMYK", "JPEG", True),
        ("RGB", "TIFF", True),
    ],
)
def test_a_model_sees_what_pillow_shows(mode, kind, is_converted):
    content = saved(RED.convert(mode), kind)
    shown = np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))
    np.testing.assert_allclose(pixels(content), shown, atol=3)
    assert (images.converted(content)[0] != content) == is_converted


def test_a_shape_on_a_clear_ground_is_on_white():
    glyph = Image.new("RGBA", (16, 16), (0, 0, 0, 0))
    glyph.paste((0, 0, 0, 255), (4, 4, 12, 12))
    np.testing.assert_allclose(pixels(saved(glyph, "PNG"))[8, [0, 8], 0], [255, 0], atol=0.01)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits_keep_their_depth(kind):
    levels = np.arange(256, dtype=np.uint16).reshape(16, 16)
    decoded = pixels(saved(Image.fromarray(levels), kind))[..., 0]
    np.testing.assert_allclose(decoded * 257, levels, atol=0.01)


def test_a_photo_is_turned_upright():
    upright = Image.new("RGB", (32, 64), (0, 0, 255))
    upright.paste((255, 0, 0), (0, 0, 32, 32))
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = saved(upright.rotate(90, expand=True), "JPEG", exif=exif, quality=95)
    np.testing.assert_allclose(
        pixels(photo, (64, 32))[[8, 56], 16], [[255, 0, 0], [0, 0, 255]], atol=4
    )
    assert images.converted(images.converted(photo)[0])[1] is None


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (saved(RED, "PNG")[:50], "does not decode"),
        (saved(RED.convert("F"), "TIFF"), "of floats"),
        (b"GIF89a\xff\xff\xff\xff" + saved(RED, "GIF")[10:], "over the limit"),
    ],
    ids=["cut", "floats", "large"],
)
def test_an_unusable_image_has_its_reason(content, reason):
    with pytest.raises(images.Unusable, match=reason):
        images.checked(content, {})


def test_jpegs_are_checked_together_unless_one_is_cut_short():
    files = []
    for size in (300, 200), (17, 90):
        Image.effect_noise(size, 50).convert("RGB").save(file := io.BytesIO(), "JPEG")
        files.append(file.getvalue())
    assert jpeg_sizes([*files, b"text"]) == {files[0]: (300, 200), files[1]: (17, 90)}
    assert jpeg_sizes([files[0][:-2000], files[1]]) == {}
