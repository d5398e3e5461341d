"""The targets of jobs on images with boxes."""

import math
from collections.abc import Iterator
from pathlib import Path

import make_boxes
from measuring import HERE, Command, compare, recordmill, shards_of
from results import Result, check_records

_TINY = 40, 30


def boxes(folder: Path, repeats: int) -> Iterator[Result]:
    photos, tiny = folder / "photos", folder / "tiny-photos"
    make_boxes.photos(20_000, photos)
    make_boxes.photos(130_000, tiny, _TINY)
    jobs = {"boxes": (20_000, photos), "fewer_boxes": (5000, photos), "large_file": (130_000, tiny)}
    commands: dict[str, Command] = {}
    for name, (count, root) in jobs.items():
        make_boxes.annotations(count, root / f"{name}.json", *[_TINY] * (root == tiny))
        commands[name] = recordmill("--input", root / f"{name}.json")
    commands["boxes_script"] = [HERE / "peer_boxes.py", photos / "boxes.json"]
    ours, fewer, large, theirs = compare(commands, folder, repeats).values()
    for name, (count, _) in jobs.items():
        check_records(folder / name, count)
    if not math.isclose(_sum_of_edges(folder / "boxes"), _sum_of_edges(folder / "boxes_script")):
        raise SystemExit("The two programs wrote different boxes.")

    input_bytes = sum(file.stat().st_size for file in photos.glob("images/*"))
    megabytes = (tiny / "large_file.json").stat().st_size / 1e6
    yield Result(
        "20,000 JPEGs with boxes, speed against a script", theirs.seconds / ours.seconds, 1
    )
    yield Result("Their scratch over input", ours.scratch_bytes / input_bytes, at_most=2.5)
    yield Result("Their memory against 5,000", ours.gigabytes / fewer.gigabytes, at_most=1.2)
    yield Result(f"A COCO file of {megabytes:.0f} MB, GB", large.gigabytes, at_most=3)


def _sum_of_edges(output: Path) -> float:
    import tensorflow as tf

    key = "image/object/bbox/xmax"
    batches = tf.data.TFRecordDataset(shards_of(output)).batch(500)
    parsed = (
        tf.io.parse_example(batch, {key: tf.io.VarLenFeature(tf.float32)}) for batch in batches
    )
    return sum(float(batch[key].values.numpy().sum(dtype="float64")) for batch in parsed)
