"""Whole jobs on boxes and masks, against the formats' own tools."""

import contextlib
import importlib
import io
import json
import os
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pycocotools.coco import COCO

import pipeline
from tests.detection import data_sets
from tests.detection.data_sets import TABLE, Photo, data_set, examples, photos
from tests.detection.test_layouts import in_splits
from tests.harness import ALL_TRAIN, ROOT, TINY, Output, run_job, write
from tests.jobs.test_runners import on_flink
from tests.steps import Steps
from transforms.lazy import tf

pytestmark = pytest.mark.slow
SMALL = {"image/encoded": {"op": "image", "size": [32, 32]}}


@pytest.mark.parametrize("kind", ["table", "voc"])
def test_the_raccoons_are_those_of_their_authors_records(tmp_path, data, kind):
    folder = data / "detection/raccoon"
    config = {"input": {"files": str(folder), "format": "voc"}}
    if kind == "table":
        columns = {"filename": {"type": "image", "path": "../images/{}"}}
        config = {
            "input": {"files": str(folder / "data/test_labels.csv")},
            "columns": columns,
            "boxes": TABLE,
        }
    ours = examples(run_job(tmp_path, **config))
    theirs = list(
        map(
            data_sets.parsed,
            tf.data.TFRecordDataset(folder / "data/test.record").as_numpy_iterator(),
        )
    )
    assert len(ours) == len(theirs) == 40
    for record in theirs:
        own = ours[record["filename"][0].decode()]
        for key in record.keys() - {"source_id", "format", "encoded"}:
            assert own[key] == record[key], key
        assert own["encoded"] == [(folder / "images" / record["filename"][0].decode()).read_bytes()]


def test_cocos_boxes_are_those_of_pycocotools(tmp_path, data):
    root = data / "detection/datumaro/coco_dataset/coco_instances"
    made = Path(data_set(tmp_path, "coco", photos(20))["input"]["files"])
    for path in [*root.glob("annotations/*.json"), *made.glob("annotations/*.json")]:
        with contextlib.redirect_stdout(io.StringIO()):
            tools = COCO(path)
        output = Steps(tmp_path, path, split=ALL_TRAIN).output()
        ours, names = examples(output), pipeline.Dataset(output.path).class_names
        assert len(ours) == len(tools.imgs)
        for image in tools.imgs.values():
            own, objects = ours[image["file_name"]], tools.imgToAnns[image["id"]]
            expected = [
                (tools.cats[item["category_id"]]["name"], *item["bbox"]) for item in objects
            ]
            assert [
                (name, x, y, right - x, bottom - y) for name, x, y, right, bottom in own["boxes"]
            ] == expected
            assert [names[label] for label in own["object/class/label"]] == [
                name for name, *_ in expected
            ]
            assert own["object/is_crowd"] == [item["iscrowd"] for item in objects]


@pytest.mark.parametrize("layout", ["annotations", "labels", "strict"])
def test_datumaros_three_kinds_of_yolo_agree(tmp_path, data, layout):
    allowed = {"allow": {"shared_keys": True, "shared_rows": True}}
    output = Steps(
        tmp_path,
        data / "detection/datumaro/yolo_dataset" / layout,
        checks=allowed,
        **({} if layout == "labels" else {"split": ALL_TRAIN}),
    ).output()
    assert examples(output)["1.jpg"]["boxes"] == [("label_2", 0, 2, 4, 4), ("label_4", 3, 3, 5, 6)]


@pytest.fixture
def model_garden(monkeypatch):
    """Imports the decoder alone. The package's `__init__` would import all of its models."""
    if not (folder := os.environ.get("RECORDMILL_MODEL_GARDEN")):
        pytest.skip("RECORDMILL_MODEL_GARDEN is not set.")
    for name in "official", "official.vision":
        package = types.ModuleType(name)
        package.__path__ = [f"{folder}/{name.replace('.', '/')}"]
        monkeypatch.setitem(sys.modules, name, package)
    return importlib.import_module("official.vision.dataloaders.tf_example_decoder")


def test_model_gardens_decoder_reads_the_records(tmp_path, model_garden):
    made = [Photo("a.jpg", [("dog", 16, 12, 32, 36), ("cat", 0, 0, 64, 48)]), Photo("b.png")]
    output = Steps(
        tmp_path, **data_set(tmp_path, "coco", made), split=ALL_TRAIN, output={"shuffle": False}
    ).output()
    full, empty = map(model_garden.TfExampleDecoder().decode, output.records())
    assert full["groundtruth_boxes"].numpy().tolist() == [[0.25, 0.25, 0.75, 0.5], [0, 0, 1, 1]]
    assert full["groundtruth_classes"].numpy().tolist() == [2, 1]
    assert full["groundtruth_area"].numpy().tolist() == [16 * 24, 64 * 48]
    assert (full["source_id"], full["height"], full["image"].shape) == (b"100", 48, (48, 64, 3))
    assert empty["groundtruth_boxes"].shape == (0, 4)
    items = [
        f'item {{\n  id: {n}\n  name: "{name}"\n}}\n'
        for n, name in enumerate(["cat", "dog", "émeu"], 1)
    ]
    assert (output.path / "label_map.pbtxt").read_text() == "".join(items)


def test_load_pads_all_batches_alike_and_leaves_out_crowds(tmp_path):
    made = [Photo("a.jpg", [("dog", 16, 12, 32, 36), ("cat", 0, 0, 64, 48)]), Photo("b.png")]
    document = data_sets.coco_json(made)
    document["annotations"][1]["iscrowd"] = 1
    config = data_set(
        tmp_path, "coco", made, more={"annotations/instances_all2017.json": json.dumps(document)}
    )
    data = pipeline.Dataset(
        Steps(tmp_path, **config, features=SMALL, split=ALL_TRAIN, output={"shuffle": False})
        .output()
        .path
    )
    (image, full), (_, empty) = data.load("train", shuffle=False).as_numpy_iterator()
    assert image.shape == (32, 32, 3)
    assert (full["boxes"].tolist(), full["labels"].tolist()) == (
        [[8, 8, 24, 16], [-1] * 4],
        [2, -1],
    )
    assert (empty["boxes"].tolist(), empty["labels"].tolist()) == ([[-1] * 4] * 2, [-1, -1])
    np.testing.assert_array_equal(
        data.transform([{"image": made[0].content()}])["image/encoded"][0], image
    )


@pytest.mark.parametrize("kind", ["voc", "coco", "yolo", "table"])
def test_an_append_and_the_cache_give_the_records_of_one_build(tmp_path, kind):
    old, new = photos(20), photos(10, "new")
    config = data_set(tmp_path, kind, old) | {"features": SMALL}
    first = run_job(tmp_path, cache=tmp_path / "cache", sizes=TINY, **config)
    again = run_job(
        tmp_path,
        cache=tmp_path / "cache",
        sizes=TINY,
        **config | {"features": {"image/encoded": "image"}},
    )
    assert "The cache has these 20 rows" in again.notes and again.checksums == first.checksums
    assert (
        run_job(tmp_path, to=first.path, sizes=TINY, **config).manifest["run"]
        == first.manifest["run"]
    )

    appended = run_job(tmp_path, to=first.path, append=True, **data_set(tmp_path, kind, new))
    whole = run_job(tmp_path, **data_set(tmp_path, kind, old + new))
    assert appended.manifest["appends"] == 1
    for name, record in examples(whole).items():
        assert examples(appended)[name] | {"source_id": 0} == record | {"source_id": 0}
    assert run_job(tmp_path, to=first.path, append=True).manifest["appends"] == 1


def test_an_append_rejects_a_class_that_the_graph_lacks(tmp_path):
    first = run_job(tmp_path, **data_set(tmp_path, "voc", photos(9)))
    new = data_set(tmp_path, "voc", [Photo("n.jpg", [("horse", 1, 1, 9, 9)])])
    with pytest.raises(pipeline.DataError, match="none of the label's `classes`"):
        run_job(tmp_path, to=first.path, append=True, **new)


def test_an_append_stops_on_reordered_classes_and_on_corrected_labels(tmp_path):
    config = data_set(tmp_path, "yolo", [*photos(6, split="train"), Photo("e.jpg", split="val")])
    output, root = run_job(tmp_path, **config), Path(config["input"]["files"])
    assert output.counts == {"train": 6, "eval": 1}
    (root / "classes.txt").write_text("dog\ncat\némeu")
    with pytest.raises(pipeline.ConfigError, match="now lists the classes 'dog', 'cat'"):
        run_job(tmp_path, to=output.path, append=True, **config)
    (root / "labels/val/e.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    with pytest.raises(pipeline.DataError, match=r"e\.txt is new or changed"):
        run_job(tmp_path, to=output.path, append=True, **config)


@pytest.mark.parametrize(
    ("kind", "changed"), [("yolo", "labels/all/p0.txt"), ("coco", "all2017/p0.jpg")]
)
def test_a_changed_label_or_image_makes_the_output_stale(tmp_path, kind, changed):
    config = data_set(tmp_path, kind, photos(9))
    output = run_job(tmp_path, **config)
    with open(Path(config["input"]["files"]) / changed, "a") as file:
        file.write("0 0.5 0.5 0.1 0.1\n")
    with pytest.raises(pipeline.Error, match="p0"):
        run_job(tmp_path, to=output.path, **config)


def test_a_written_config_and_new_data_give_the_same_shards(tmp_path):
    for config in data_set(tmp_path, "yolo", in_splits()), data_set(tmp_path, "table", photos(12)):
        first, again = run_job(tmp_path, **config), tmp_path / f"again{len(config)}"
        assert (
            Output(Path(pipeline.build(first.path / "config.yaml", again).path)).checksums
            == first.checksums
        )
        reused = run_job(tmp_path, input=config["input"], transform_from=str(first.path))
        assert reused.checksums == first.checksums


def test_flink_gives_the_same_shards(tmp_path):
    config = data_set(tmp_path, "coco", [*photos(300), Photo("bad.jpg", [("cat", 5, 5, 5, 9)])])
    on_cluster, local = on_flink(tmp_path, config), run_job(tmp_path, **config)
    assert (on_cluster.checksums, on_cluster.rejects) == (local.checksums, local.rejects)


def test_the_examples_detector_finds_patches_in_encoded_images(tmp_path):
    root = data_set(tmp_path, "voc", photos(300))["input"]["files"]
    subprocess.run(
        [sys.executable, ROOT / "examples/detector.py", root, tmp_path / "work"], check=True
    )
    new = [
        Photo(f"{name}.jpg", [(name, 40, 24, 88, 64)], size=(128, 96)) for name in ("cat", "dog")
    ]
    served = tf.saved_model.load(tmp_path / "work/served/1").signatures["serving_default"]
    answers = served(image=tf.constant([photo.content() for photo in new]))
    assert answers["classes"][:, 0].numpy().tolist() == [b"cat", b"dog"]
    np.testing.assert_allclose(answers["image_boxes"][:, 0], [[24, 40, 64, 88]] * 2, atol=8)

    folder = write(tmp_path, {photo.name: photo.content() for photo in new})
    scores = pipeline.Dataset(tmp_path / "work/data").predict(tmp_path / "work/served/1", folder)
    assert [Path(path).name for path in scores["path"]] == ["cat.jpg", "dog.jpg"]
    np.testing.assert_allclose(scores["image_boxes"], answers["image_boxes"], atol=1e-3)


def test_the_example_of_masks_gives_a_segmenters_batch(tmp_path, data):
    import keras

    voc = data / "detection/datumaro/voc_dataset/voc_dataset1"
    row = {
        "photo": voc / "JPEGImages/2007_000001.jpg",
        "mask": voc / "SegmentationClass/2007_000001.png",
    }
    pd.DataFrame([row]).to_csv(tmp_path / "masks.csv", index=False)
    shutil.copy(ROOT / "examples/masks.yaml", tmp_path)
    dataset = pipeline.build(tmp_path / "masks.yaml", tmp_path / "data")
    features, mask = next(dataset.numpy("train", 1))
    assert (features["photo"].shape, mask.shape) == ((1, 128, 128, 3), (1, 128, 128, 1))
    np.testing.assert_array_equal(np.unique(mask), [2])  # It is all (0, 128, 0).

    inputs = {"photo": keras.Input((128, 128, 3))}
    model = keras.Model(inputs, keras.layers.Conv2D(21, 1)(inputs["photo"]))
    dataset.export(model, tmp_path / "served")
    served = tf.saved_model.load(tmp_path / "served").signatures["serving_default"]
    ids = served(photo=tf.constant([row["photo"].read_bytes()]))["prediction"]
    np.testing.assert_array_equal(
        ids[..., 0], np.argmax(model({"photo": features["photo"]}), axis=-1)
    )


def test_an_output_of_a_table_scores_images_that_lie_elsewhere(tmp_path):
    content = {f"{n}.jpg": Photo(f"{n}.jpg", [], size=(20 + n, 20)).content() for n in range(2)}
    old, new = write(tmp_path, content), write(tmp_path, content)
    (table := tmp_path / "boxes.csv").write_text("file,class,a,b,c,d\n0.jpg,cat,2,2,9,9\n")
    config = {
        "input": {"files": str(table), "images": str(old)},
        "boxes": {"image": "file", "class": "class", "corners": list("abcd")},
    }
    data = pipeline.build(config | {"features": SMALL, "split": ALL_TRAIN}, tmp_path / "output")
    shutil.rmtree(old)
    scores = data.predict(None, new)
    assert [Path(path).name for path in scores["path"]] == ["0.jpg", "1.jpg"]
    assert scores["image/width"].tolist() == [20, 21]
    (listed := tmp_path / "list.csv").write_text("file,note\n1.jpg,x\n")
    columns = {"file": {"type": "image", "path": f"{new}/{{}}"}}
    assert data.predict(None, listed, columns=columns)["image/width"].tolist() == [21]
    with pytest.raises(pipeline.ConfigError, match="only annotations have the column"):
        data.predict(None, listed, columns=columns, carry="image_file")
