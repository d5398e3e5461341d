"""Boxes lie on their objects, and bad ones are listed, whatever the format."""

import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import pipeline
from pipeline.input import images
from pipeline.input.annotations import boxes
from pipeline.input.annotations.log import AnnotationLog
from tests.detection.data_sets import FORMATS, Photo, data_set, examples, parsed, patch, photos
from tests.harness import ALL_TRAIN
from tests.steps import Steps
from tests.tables import Stop, pasted
from transforms.columns import boxes as keys


def stored(folder, config, **more):
    """Returns Prepare's value of each image's boxes, by the image's name, and the steps."""
    steps = Steps(folder, **{"split": ALL_TRAIN, **config, **more})
    rows = steps.raw().to_pylist()
    return {parsed(row["boxes"])["filename"][0].decode(): row for row in rows}, steps


def in_pixels(row):
    [content] = (value for name, value in row.items() if name != "boxes")
    image, lists = Image.open(io.BytesIO(content)).convert("RGB"), parsed(row["boxes"])
    edges = [lists[f"object/bbox/{edge}"] for edge in ("xmin", "ymin", "xmax", "ymax")]
    found = [
        [share * size for share, size in zip(box, image.size * 2, strict=True)]
        for box in zip(*edges, strict=True)
    ]
    return image, found


@st.composite
def painted(draw):
    width, height = draw(st.integers(24, 90)), draw(st.integers(24, 90))
    height = draw(st.sampled_from([width, height]))
    left, top = draw(st.integers(0, width - 12)), draw(st.integers(0, height - 12))
    right, bottom = draw(st.integers(left + 8, width)), draw(st.integers(top + 8, height))
    return (
        [("dog", left, top, right, bottom)],
        (width, height),
        draw(st.sampled_from(["jpg", "png"])),
    )


@pytest.mark.parametrize("drawn_on", ["upright", "stored"])
@pytest.mark.parametrize("kind", FORMATS)
@settings(max_examples=2, deadline=None)
@given(drawn=st.lists(painted(), min_size=8, max_size=8))
def test_a_patch_is_in_its_box_in_every_orientation(tmp_path_factory, kind, drawn_on, drawn):
    made = [
        Photo(f"{turn}.{ending}", box, size, turn, turn)
        for turn, (box, size, ending) in enumerate(drawn, 1)
    ]
    notes = [photo.as_shown() for photo in made] if drawn_on == "upright" else made
    config = data_set(folder := tmp_path_factory.mktemp("patch"), kind, made, notes)
    rows, _ = stored(folder, pasted(config, {"input": {"drawn_on": drawn_on}}))
    assert len(rows) == 8
    for row in rows.values():
        image, [box] = in_pixels(row)
        assert box == pytest.approx(patch(image, "dog"), abs=0.01)


@pytest.mark.parametrize("kind", ["voc", "coco", "table"])
def test_the_annotations_size_tells_its_frame_or_the_run_stops(tmp_path, kind):
    made = [Photo(f"{turn}.jpg", [("cat", 4, 8, 20, 30)], orientation=turn) for turn in (6, 8, 3)]
    notes = [made[0], made[1].as_shown(), made[2]]
    for row in stored(tmp_path, data_set(tmp_path, kind, made[:2], notes[:2]))[0].values():
        image, [box] = in_pixels(row)
        assert box == pytest.approx(patch(image, "cat"), abs=0.01)

    config = data_set(tmp_path, kind, made, notes)
    stop = Stop(stored, tmp_path, config)
    assert stop.codes == ["turned_images"] and "3.jpg" in stop.message
    for row in stored(tmp_path, pasted(config, stop.choices[1]))[0].values():
        image, [box] = in_pixels(row)
        assert box == pytest.approx(patch(image, "cat"), abs=0.01)


@pytest.mark.parametrize("kind", FORMATS)
def test_bad_boxes_are_listed_and_their_images_stay(tmp_path, kind):
    good, clipped = ("cat", 4, 4, 20, 20), ("dog", -1, 30, 65, 49)
    bad = [("dog", 30, 5, 10, 20), ("dog", 5, 5, 5, 20), ("dog", 40, 10, 70, 20)]
    made = [Photo("a.jpg", [good, *bad, clipped]), Photo("empty.jpg", shade=9)]
    output = Steps(tmp_path, **data_set(tmp_path, kind, made), split=ALL_TRAIN).output()
    found = examples(output)
    assert found["a.jpg"]["boxes"] == [good, ("dog", 0, 30, 64, 48)]
    assert found["empty.jpg"]["boxes"] == found["empty.jpg"]["object/class/label"] == []
    reasons = sorted(reject["reason"].removeprefix("has a box that ") for reject in output.rejects)
    assert reasons == ["has no area", "has no area", "reaches outside its image"]
    [finding] = (finding for finding in output.findings if finding["code"] == "rejected_boxes")
    assert finding["counts"] == {"boxes": 5, "rejected": 3}
    assert output.manifest["rows"]["written"] == output.manifest["rows"]["read"] == 2


def test_sizes_taken_for_corners_stop_the_run(tmp_path):
    made = photos(30)
    notes = [
        Photo(photo.name, [(name, x, y, 20, 20) for name, x, y, *_ in photo.boxes])
        for photo in made
    ]
    config = data_set(tmp_path, "table", made, notes)
    assert Stop(stored, tmp_path, config).codes == ["bad_boxes"]
    config["boxes"] = {
        "image": "filename",
        "class": "class",
        "corner_and_size": config["boxes"]["corners"],
    }
    _, [box] = in_pixels(stored(tmp_path, config)[0]["p0.jpg"])
    _, x, y, *_ = made[0].boxes[0]
    assert box == pytest.approx([x, y, x + 20, y + 20], abs=1e-4)


@pytest.mark.parametrize("kind", ["voc", "coco", "table"])
def test_an_image_of_another_size_than_its_annotation_is_rejected(tmp_path, kind):
    made = photos(3)
    notes = [
        Photo(made[0].name, made[0].boxes, (48, 64)),
        Photo(made[1].name, made[1].boxes, (0, 0)),
        made[2],
    ]
    config = data_set(tmp_path, kind, made, notes)
    with pytest.raises(pipeline.DataError, match="another size"):
        stored(tmp_path, config)
    assert stored(tmp_path, pasted(config, {"input": {"max_rejected": 0.5}}))[0].keys() == {
        "p1.jpg",
        "p2.jpg",
    }


def test_classes_that_differ_in_case_stop_the_run_until_they_are_merged(tmp_path):
    made = [
        Photo(f"{n}.jpg", [(name, 1, 1, 9, 9)], shade=n)
        for n, name in enumerate(["dog", "dog", "Dog ", "10", "9"])
    ]
    config = data_set(tmp_path, "voc", made)
    stop = Stop(stored, tmp_path, config)
    assert stop.codes == ["class_spellings"]
    steps = stored(tmp_path, pasted(config, stop.choices[0]))[1]
    assert steps.fitted(keys.CLASS_IDS)["classes"] == ["", "9", "10", "dog"]


def test_an_area_is_the_boxs_unless_the_format_has_one():
    edges, log = (0.0, 0.0, 10.0, 5.0), AnnotationLog()
    cell = boxes.Annotation(
        "a", [boxes.Box("x", edges, ""), boxes.Box("x", edges, "", area=7)]
    ).cell()
    value = boxes.stored(cell, images.Geometry((20, 10)), None, {}, log)
    assert parsed(value)["object/area"] == [50, 7]
