"""An output of format 5 with boxes, a join and a history still opens whole.

It has ten photos of 20 by 10 pixels, one a day, from two cameras in turn. Photo `n` has a cat from
x = n to n + 5. Those of the second camera have a dog too, which is one pixel wider.
"""

import io

import numpy as np
import pytest
from PIL import Image

import pipeline
from pipeline.cli import commands
from tests.harness import ROOT
from transforms.lazy import tf

FOLDER = ROOT / "tests/fixtures/format-5-boxes"


def photo(number):
    Image.new("RGB", (20, 10), (20 * number, 0, 0)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_it_verifies_and_loads():
    assert commands.execute(["verify", str(FOLDER)]) == 0
    data, numbers = pipeline.Dataset(FOLDER), []
    for split in "train", "test":
        features, truth = next(data.numpy(split, 10, shuffle=False))
        for row, image in enumerate(features["images"]):
            numbers.append(n := round(image[0, 0, 0] * 255 / 20))
            second = ([2, n, 8, n + 6], 2) if n % 2 else ([-1] * 4, -1)
            np.testing.assert_allclose(
                truth["boxes"][row], [[2, n, 8, n + 5], second[0]], atol=1e-5
            )
            assert truth["labels"][row].tolist() == [1, second[1]]
            assert (features["height"][row], features["earlier"][row]) == ([2, 7][n % 2], n // 2)
    assert sorted(numbers) == list(range(10)) and data.class_names == ["", "cat", "dog"]


@pytest.mark.slow
def test_it_transforms_and_is_exported(tmp_path):
    data = pipeline.Dataset(FOLDER)
    found = data.transform([{"photo": photo(3), "camera": "b", "earlier": 1}])
    assert (found["height"].tolist(), found["earlier"].tolist()) == ([7], [1])
    data.export(None, tmp_path)
    signature = tf.saved_model.load(str(tmp_path)).signatures["serving_strings"]
    request = {"photo": [photo(3)], "camera": ["b"], "earlier": ["1"]}
    served = signature(**{name: tf.constant(cells) for name, cells in request.items()})
    for name in "image/encoded", "height", "earlier":
        np.testing.assert_allclose(served[name], found[name], rtol=1e-6)
