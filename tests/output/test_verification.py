import shutil
from pathlib import Path

import pytest

from pipeline.output import verification
from tests.harness import TABLE_FEATURES, table_text
from tests.steps import Steps


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    return (
        Steps(folder, table_text(100), features=TABLE_FEATURES, output={"compression": "gzip"})
        .output()
        .path
    )


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def miscount(path):
    path.write_text(path.read_text().replace('"read": 100', '"read": 101'))


SHARD = "train/data.tfrecords-00000-of-00001.gz"


@pytest.mark.parametrize(
    ("path", "damage", "fault"),
    [
        (SHARD, flip, "has changed"),
        (SHARD, Path.unlink, "is missing"),
        ("train/data.tfrecords-00001-of-00002", Path.touch, "is a stray"),
        ("transform_fn/assets/word", flip, "has changed"),
        ("manifest.json", miscount, "do not add up"),
    ],
)
def test_verify_finds_damage(tmp_path, whole, path, damage, fault):
    copy = shutil.copytree(whole, tmp_path / "copy")
    assert not list(verification.faults(str(copy)))
    damage(copy / path)
    [found] = verification.faults(str(copy))
    assert fault in found
