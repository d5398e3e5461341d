"""A mask loads as its ids, on its image."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps

import pipeline
from pipeline.input import images
from pipeline.input.annotations import masks
from tests.detection.data_sets import COLOURS, Photo, data_set, photos
from tests.harness import ALL_TRAIN, write
from tests.steps import Steps
from tests.tables import Stop
from transforms.columns import TYPES
from transforms.columns.spelling import Column
from transforms.lazy import tf

IDS = np.repeat(np.array([[0, 5], [15, 255]], np.uint8), 8, axis=0).repeat(12, axis=1)


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def with_palette(ids):
    image = Image.frombytes("P", ids.shape[::-1], ids.tobytes())
    image.putpalette(np.random.default_rng(0).integers(256, size=768).tolist())
    return image


def decoded(content, size, colours=None):
    stored = tf.constant([masks.converted(content, Column(colours=colours))[0]])
    return TYPES["mask"].decode(stored, {"pixels": [*size, 1]})[0, ..., 0].numpy()


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        (saved(Image.fromarray(IDS)), IDS),
        (saved(with_palette(IDS)), IDS),
        (saved(with_palette(IDS), transparency=0), IDS),
        (saved(with_palette(IDS), "TIFF"), IDS),
        (saved(Image.fromarray(IDS).convert("RGBA")), IDS),
        (saved(Image.fromarray(IDS > 5)), IDS > 5),
        (saved(Image.fromarray(IDS * np.uint16(200))), IDS * np.uint16(200)),
    ],
    ids=["grey", "palette", "transparent", "tiff", "grey in colour", "one bit", "sixteen bits"],
)
def test_a_mask_keeps_its_ids_at_any_size(content, ids):
    np.testing.assert_array_equal(decoded(content, ids.shape), ids)
    np.testing.assert_array_equal(np.unique(decoded(content, (7, 50))), np.unique(ids))


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (saved(with_palette(IDS).convert("RGB")), "in colours"),
        (saved(Image.fromarray(IDS), "JPEG"), "JPEG"),
        (saved(Image.fromarray(IDS.T)), "another size"),
        (saved(Image.fromarray(IDS))[:60], "does not decode"),
    ],
    ids=["colours", "jpeg", "proportions", "cut short"],
)
def test_a_mask_without_true_ids_is_unusable(content, reason):
    with pytest.raises(images.Unusable, match=reason):
        masks.aligned(content, Column(), images.Geometry((48, 32)), None)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_mask_on_the_stored_pixels_is_turned_as_pillow_turns_its_image(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    photo = saved(Image.fromarray(IDS), exif=exif)
    shown = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(photo))))
    for mask, drawn_on in (IDS, "stored"), (shown, "upright"):
        content, _ = masks.aligned(
            saved(Image.fromarray(mask)), Column(), images.checked(photo, {}), drawn_on
        )
        np.testing.assert_array_equal(decoded(content, shown.shape), shown)


def test_true_colours_are_looked_up():
    # VOC's own colours for background, aeroplane, car, person and the borders.
    colours = [[0, 0, 0], [128, 0, 0], [128, 128, 128], [192, 128, 128], [224, 224, 192]]
    content = saved(Image.fromarray(np.array([colours], np.uint8)))
    assert decoded(content, (1, 5), "voc").tolist() == [[0, 1, 7, 15, 255]]
    assert decoded(content, (1, 5), colours[::-1]).tolist() == [[4, 3, 2, 1, 0]]
    with pytest.raises(images.Unusable, match="none of the column's `colours`"):
        decoded(content, (1, 5), colours[:4])


def mask_of(photo):
    return (np.asarray(photo.image()) == COLOURS[photo.boxes[0][0]]).all(axis=-1).astype(
        np.uint8
    ) * 15


def test_a_mask_whose_frame_is_in_doubt_stops_the_run(tmp_path):
    photo = Photo("a.jpg", [("cat", 1, 1, 9, 9)], orientation=3)
    files = {
        "a.csv": "photo,mask\na.jpg,a.png\n",
        "a.jpg": photo.content(),
        "a.png": saved(with_palette(mask_of(photo))),
    }
    config = {"columns": {"photo": "image", "mask": "mask"}, "label": "mask", "split": ALL_TRAIN}
    assert Stop(Steps, tmp_path, write(tmp_path, files) / "a.csv", **config).codes == [
        "turned_images"
    ]


@pytest.mark.slow
def test_images_boxes_and_masks_are_resized_together(tmp_path):
    made = photos(5)
    more = {
        f"SegmentationClass/{photo.name[:-4]}.png": saved(with_palette(mask_of(photo)))
        for photo in made
    }
    features = {"image/encoded": {"op": "image", "size": [96, 32]}, "mask": "mask"}
    output = Steps(
        tmp_path, **data_set(tmp_path, "voc", made, more=more), features=features, split=ALL_TRAIN
    ).output()
    pixels, targets = next(pipeline.Dataset(output.path).numpy("train", 5))
    assert (pixels.shape, targets["mask"].shape) == ((5, 96, 32, 3), (5, 96, 32, 1))
    for image, [box], mask in zip(pixels, targets["boxes"], targets["mask"], strict=True):
        for is_object in image.max(axis=-1) > 0.6, mask[..., 0] == 15:
            rows, columns = np.nonzero(is_object)
            assert box == pytest.approx(
                [rows.min(), columns.min(), rows.max() + 1, columns.max() + 1], abs=1
            )
