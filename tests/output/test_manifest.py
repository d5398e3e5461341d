"""The manifest's model has one form for labels, and the file keeps both of its forms."""

import json

import pytest

from pipeline.errors import DataError
from pipeline.output import manifest as manifests
from tests.harness import ROOT
from tests.steps import Steps

RELEASED = ROOT / "tests/fixtures/format-5/manifest.json"


def test_a_released_manifest_keeps_its_bytes():
    assert manifests.loads(RELEASED.read_bytes(), "").dumps() == RELEASED.read_bytes()


@pytest.mark.parametrize(
    ("label", "label_keys", "class_keys"),
    [
        (None, ["label"], []),
        ("y", ["label"], ["classes"]),
        (["y"], ["label", "labels"], ["label_classes"]),
    ],
)
def test_the_file_has_the_keys_of_the_configs_form(tmp_path, label, label_keys, class_keys):
    text = "x,y\n" + "".join(f"{row % 41 / 4},{'ab'[row % 2]}\n" for row in range(60))
    output = Steps(tmp_path, text, label=label, features={"x": "keep"}).output()
    content = (output.path / "manifest.json").read_bytes()
    stored, manifest = json.loads(content), manifests.loads(content, "")
    assert [key for key in stored if "label" in key] == label_keys
    assert [key for key in stored["splits"]["train"] if "classes" in key] == class_keys
    assert list(manifest.class_counts("y", "train")) == (["a", "b"] if label else [])
    assert manifest.dumps() == content


@pytest.mark.parametrize("damage", [{"splits": []}, {"splits": {"train": 1}}, {"label": "y"}])
def test_a_damaged_manifest_is_named(damage):
    content = json.dumps(json.loads(RELEASED.read_bytes()) | damage).encode()
    with pytest.raises(DataError, match="is damaged"):
        manifests.loads(content, "manifest.json")
