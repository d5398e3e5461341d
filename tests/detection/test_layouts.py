"""Data sets as their tools save them: where the splits, the images and the classes are."""

import dataclasses
import gzip
import json

import numpy as np
import pytest

import pipeline
from pipeline.config.model import Config
from pipeline.input import layouts
from tests.detection import data_sets
from tests.detection.data_sets import FORMATS, Photo, data_set, photos, voc_xml
from tests.detection.test_boxes import in_pixels, stored
from tests.harness import write, zipped
from tests.steps import Steps
from tests.tables import Stop, pasted
from transforms.columns import boxes as keys

ANNOTATED = ["voc", "coco", "yolo"]


def in_splits():
    return [
        *photos(4, split="train"),
        *photos(2, "ev", split="val"),
        *photos(1, "tes", split="test"),
    ]


@pytest.mark.parametrize("kind", ANNOTATED)
def test_a_data_sets_own_splits_are_kept(tmp_path, kind):
    config = data_set(tmp_path, kind, in_splits())
    assert Steps(tmp_path, **config).counts == {"train": 4, "eval": 2, "test": 1}
    stop = Stop(Steps, tmp_path, **config, split={"seed": 1})
    assert stop.codes == ["split_folders"]
    assert Steps(tmp_path, **pasted(config, stop.choices[0]), split={"seed": 1}).counts["eval"] == 2


@pytest.mark.parametrize("kind", FORMATS)
def test_copies_of_an_image_share_a_split(tmp_path, kind):
    made = photos(24)
    copies = [dataclasses.replace(photo, name=f"copy{photo.name}") for photo in made]
    notes = [*made, *(Photo(copy.name, [("cat", 1, 1, 9, 9)]) for copy in copies)]
    steps = Steps(
        tmp_path,
        **data_set(tmp_path, kind, made + copies, notes),
        split={"ratios": {"train": 0.5, "test": 0.5}},
    )
    train, test = (
        set(steps.raw(split).drop_columns("boxes")[0].to_pylist()) for split in ("train", "test")
    )
    assert train and test and train.isdisjoint(test) and len(train | test) == 24


@pytest.mark.parametrize("kind", ANNOTATED)
def test_a_copy_in_another_given_split_stops_the_run(tmp_path, kind):
    made = in_splits()
    made.append(dataclasses.replace(made[0], name="again.jpg", split="test"))
    notes = [*made[:-1], Photo("again.jpg", [("dog", 1, 1, 9, 9)])]
    config = data_set(tmp_path, kind, made, notes)
    stop = Stop(Steps, tmp_path, **config)
    assert stop.codes == ["shared_keys"]
    assert Steps(tmp_path, **pasted(config, stop.choices[0])).counts == {
        "train": 4,
        "eval": 2,
        "test": 1,
    }


@pytest.mark.parametrize("kind", ANNOTATED)
def test_a_zipped_data_set_is_read(tmp_path, kind):
    made = photos(3)
    assert len(stored(tmp_path, {"files": {"set.zip": zipped(FORMATS[kind](made, made))}})[0]) == 3


def test_voc_finds_an_image_by_its_xml_files_name_and_never_by_its_path(tmp_path):
    a, b, unlabelled = photos(3)
    stale = dataclasses.replace(a, name=b.name)
    files = {photo.name: photo.content() for photo in (a, b, unlabelled)}
    files |= {
        "p0.xml": voc_xml(stale, path="/etc/hostname"),
        "p1.xml": voc_xml(b).replace("<name>", "<difficult>1</difficult><name>"),
    }
    rows, steps = stored(tmp_path, {"files": files})
    assert rows["p0.jpg"]["image"] == a.content()
    assert data_sets.parsed(rows["p1.jpg"]["boxes"])["object/difficult"] == [1]
    assert "unread_files" in steps.codes and len(rows) == 2


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (
            '<!DOCTYPE a [<!ENTITY e SYSTEM "file:///etc/hostname">]><annotation>&e;</annotation>',
            "entities",
        ),
        (
            '<!DOCTYPE a [<!ENTITY e "ha"><!ENTITY f "&e;&e;">]><annotation>&f;</annotation>',
            "entities",
        ),
        ("<annotation><object>", "not well-formed"),
    ],
)
def test_voc_rejects_bad_xml(tmp_path, content, reason):
    with pytest.raises(pipeline.DataError, match=reason):
        stored(tmp_path, data_set(tmp_path, "voc", photos(2), more={"Annotations/p0.xml": content}))


def test_voc_leaves_out_a_list_that_has_no_annotations_and_prefers_train_to_trainval(tmp_path):
    lists = {"ImageSets/Main/test.txt": "unknown\n", "ImageSets/Main/trainval.txt": "p0\nev0\n"}
    steps = Steps(tmp_path, **data_set(tmp_path, "voc", in_splits(), more=lists))
    assert steps.counts == {"train": 4, "eval": 2} and steps.codes.count("unread_files") == 2


def test_coco_numbers_sparse_categories_from_one_and_lists_what_it_cannot_place(tmp_path):
    made = photos(2)
    document = data_sets.coco_json(made)
    document["images"][0]["file_name"] = "C:\\Users\\someone\\p0.jpg"
    document["annotations"] += [
        {"image_id": 5, "category_id": 1, "bbox": [1, 1, 2, 2]},
        {"image_id": "100", "category_id": 3, "bbox": [1, 1, 2, 2]},
    ]
    files = {"set/boxes.json": "\ufeff" + json.dumps(document)}
    rows, steps = stored(
        tmp_path, {"files": files | {f"set/{photo.name}": photo.content() for photo in made}}
    )
    assert steps.fitted(keys.CLASS_IDS)["classes"] == ["", "cat", "dog", "émeu"]
    assert data_sets.parsed(rows["p0.jpg"]["boxes"])["source_id"] == [b"100"]
    assert steps.prepared.row_counts.annotations.reasons.total() == 2


def test_coco_as_roboflow_saves_it(tmp_path):
    files = {}
    for split, made in {"train": photos(3), "valid": photos(2, "ev")}.items():
        files |= {f"{split}/{photo.name}": photo.content() for photo in made}
        files[f"{split}/_annotations.coco.json"] = json.dumps(data_sets.coco_json(made))
    assert Steps(tmp_path, files).counts == {"train": 3, "eval": 2}


def test_cocos_images_may_be_anywhere(tmp_path):
    made = photos(2)
    elsewhere = write(tmp_path, {photo.name: photo.content() for photo in made})
    files = {"a/b/boxes.json": json.dumps(data_sets.coco_json(made))}
    with pytest.raises(pipeline.DataError, match=r"`input\.images`"):
        stored(tmp_path, {"files": files})
    assert len(stored(tmp_path, {"files": files, "input": {"images": str(elsewhere)}})[0]) == 2


def test_yolo_follows_its_yaml_file_and_reads_polygons_and_backgrounds(tmp_path):
    a, b, c = photos(3)
    files = {
        "data.yaml": "path: ../datasets/pets\ntrain: ../one/images\nval: two.txt\n"
        "names:\n  0: cat\n  1: no\n",
        "two.txt": "/home/someone/pets/two/images/p2.jpg\n",
        "one/images/p0.jpg": a.content(),
        "one/labels/p0.txt": "1 0.25 0.5 0.5 0.25 0.75 0.75\r\n\r\n",
        "one/images/p1.jpg": b.content(),
        "two/images/p2.jpg": c.content(),
        "two/labels/p2.txt": "0 0.5 0.5 0.5 0.5\n",
    }
    steps = Steps(tmp_path, write(tmp_path, files) / "data.yaml")
    assert steps.counts == {"train": 2, "eval": 1} and "background_images" in steps.codes
    assert sorted(in_pixels(row)[1] for row in steps.raw().to_pylist()) == [[], [[16, 12, 48, 36]]]
    assert steps.fitted(keys.CLASS_IDS)["classes"] == ["", "cat", "no"]


def test_yolo_stops_if_most_images_are_not_labelled(tmp_path):
    more = {f"images/all/{photo.name}": photo.content() for photo in photos(5, "new")}
    assert Stop(stored, tmp_path, data_set(tmp_path, "yolo", photos(2), more=more)).codes == [
        "mostly_unlabelled"
    ]


@pytest.mark.parametrize(
    "files",
    [
        {
            "a.csv": "Image;Class;X1;Y1;X2;Y2\np0.jpg;cat;16,0;12;48;36\n"
            ";;;;;\n./p0.jpg;dog;0;0;32;24\n"
        },
        {
            "a.csv": "image,class,x1,y1,x2,y2\np0.jpg,cat,.25,.25,.75,.75\n",
            "b.csv": "y2,x2,y1,x1,class,image\n.5,.5,0,0,dog,p0.jpg\n",
        },
        {
            "a.jsonl": '{"image": "p0.jpg", "class": "cat", "x1": 16, "y1": 12, '
            '"x2": 48, "y2": 36}\n'
            '{"image": "p0.jpg", "class": "dog", "x1": 0, "y1": 0, "x2": 32, "y2": 24}\n'
        },
    ],
)
def test_any_table_gives_one_row_for_each_image(tmp_path, files):
    folder = write(tmp_path, files | {"p0.jpg": photos(1)[0].content()})
    config = {
        "input": {"files": [str(folder / name) for name in files]},
        "boxes": {"image": "image", "class": "class", "corners": ["x1", "y1", "x2", "y2"]},
    }
    [row] = stored(tmp_path, config)[0].values()
    assert in_pixels(row)[1] == [[16, 12, 48, 36], [0, 0, 32, 24]]


def test_a_tables_other_columns_can_split_its_images(tmp_path):
    made = photos(4)
    lines = [
        f"{photo.name},cat,1,1,9,9,{split}"
        for photo, split in zip(made, ["train"] * 3 + ["test"], strict=True)
    ]
    more = {"boxes.csv": "\n".join(["filename,class,xmin,ymin,xmax,ymax,part", *lines, *lines])}
    config = data_set(tmp_path, "table", made, more=more)
    assert Steps(tmp_path, **config, split={"method": "column", "column": "part"}).counts == {
        "train": 3,
        "test": 1,
    }


def test_grouping_by_an_image_points_to_boxes(tmp_path):
    config = data_set(tmp_path, "table", photos(2))
    with pytest.raises(pipeline.ConfigError, match="use `boxes`"):
        Steps(tmp_path, input=config["input"], columns=config["columns"], group={"by": "filename"})


@pytest.mark.parametrize("packed", [False, True])
def test_mnists_files_are_arrays_in_their_splits(tmp_path, packed):
    def idx(values):
        content = (
            bytes([0, 0, 8, values.ndim])
            + np.array(values.shape, ">u4").tobytes()
            + values.tobytes()
        )
        return gzip.compress(content) if packed else content

    pixels = np.random.default_rng(0).integers(256, size=(30, 4, 5), dtype=np.uint8)
    digits, files = np.arange(30, dtype=np.uint8) % 10, {}
    for name, rows in ("train", slice(20)), ("t10k", slice(20, 30)):
        files[f"{name}-images-idx3-ubyte{'.gz' * packed}"] = idx(pixels[rows])
        files[f"{name}-labels-idx1-ubyte{'.gz' * packed}"] = idx(digits[rows])
    steps = Steps(tmp_path, files, label="label", output={"shuffle": False})
    assert steps.counts == {"train": 20, "test": 10}
    np.testing.assert_array_equal(steps.stored("test")["image"], pixels[20:])
    np.testing.assert_array_equal(steps.stored("test")["label"], digits[20:])


@pytest.mark.parametrize("pattern", ["", "/*/_annotations.csv", "/**/*.csv"])
def test_tables_in_folders_of_splits_keep_those_splits(tmp_path, pattern):
    files = {"README.roboflow.txt": "Exported."}
    for folder, made in {"train": photos(4), "valid": photos(2, "ev")}.items():
        files[f"{folder}/_annotations.csv"] = data_sets.table([], made)["boxes.csv"]
        files |= {f"{folder}/{photo.name}": photo.content() for photo in made}
    options = {"files": f"{write(tmp_path, files)}{pattern}"}
    assert Steps(tmp_path, input=options, boxes=data_sets.TABLE).counts == {"train": 4, "eval": 2}


def test_a_table_of_boxes_is_not_taken_for_plain_rows(tmp_path):
    config = data_set(tmp_path, "table", photos(9))
    stop = Stop(Steps, tmp_path, input=config["input"])
    assert stop.codes == ["box_table"] and stop.choices == [{"boxes": config["boxes"]}]


def test_yolo_is_recognised_from_its_folder_of_images(tmp_path):
    made = photos(3)
    root = data_set(tmp_path, "yolo", made)["input"]["files"]
    rows, _ = stored(tmp_path, {"input": {"files": f"{root}/images/all"}})
    for photo in made:
        assert in_pixels(rows[photo.name])[1] == [pytest.approx(photo.boxes[0][1:], abs=0.01)]


def test_darknet_names_its_classes_and_the_images_in_no_list(tmp_path):
    made = photos(4)
    files = data_sets.yolo(made, made)
    files["_darknet.labels"] = files.pop("classes.txt")
    files |= {"train.txt": "images/all/p0.jpg\nimages/all/p1.jpg", "test.txt": "images/all/p2.jpg"}
    listing = layouts.listed(Config(input={"files": str(write(tmp_path, files))}))
    assert listing.config.input.class_names == tuple(data_sets.COLOURS)
    assert "are not read: 'p3.jpg'" in listing.findings[0].message


def test_yolo_stops_if_a_whole_split_lacks_its_labels(tmp_path):
    made = in_splits()
    files = data_sets.yolo(made, made)
    misplaced = {name.replace("labels/val", "labels/valid"): text for name, text in files.items()}
    stop = Stop(Steps, tmp_path, input={"files": str(write(tmp_path, misplaced))})
    assert stop.codes == ["mostly_unlabelled"] and "'eval' has no box" in stop.message
