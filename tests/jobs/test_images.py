import io

import keras
import numpy as np
import tensorflow as tf
from PIL import Image

import pipeline
from tests.harness import ALL_TRAIN, TINY, example, run_job


def encoded(mode, colour, size, kind):
    Image.new(mode, size, colour).save(file := io.BytesIO(), kind)
    return file.getvalue()


def test_clothing_trains_a_model_that_is_served_the_same_pixels(tmp_path, data):
    output = example(tmp_path, "clothing.yaml", data / "images/clothing")
    dataset, pixels = pipeline.Dataset(output.path), keras.Input([64, 64, 3])
    hidden = keras.layers.GlobalAveragePooling2D()(keras.layers.Conv2D(4, 3)(pixels))
    model = keras.Model(
        {"image": pixels}, keras.layers.Dense(len(dataset.class_names), "softmax")(hidden)
    )
    model.compile("adam", "sparse_categorical_crossentropy")
    history = model.fit(dataset.load("train", 8, features=["image"]), verbose=0)
    assert output.counts == {"train": 24}
    assert np.isfinite(history.history["loss"]).all()
    dataset.export(model, tmp_path / "m")
    served, files = tf.saved_model.load(tmp_path / "m"), output.stored()["image"]
    assert set(files) == {one.read_bytes() for one in (data / "images/clothing/images").iterdir()}
    loaded = next(dataset.numpy("train", 24, features=["image"], shuffle=False))[0]
    answer = served.signatures["serving_default"](image=tf.constant(files))
    np.testing.assert_allclose(answer["probabilities"], model(loaded), atol=1e-6)


def test_a_folder_for_each_class(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    Image.fromarray(noise).save(whole := io.BytesIO(), "JPEG")
    files = {
        "a/grey.jpg": encoded("L", 255, (30, 20), "JPEG"),
        "a/cut.jpg": whole.getvalue()[:2000],
        "b/alpha.png": encoded("RGBA", (255, 0, 0, 255), (5, 7), "PNG"),
        "b/grey.PNG": encoded("L", 51, (9, 9), "PNG"),
    }
    output = run_job(
        tmp_path,
        files,
        input={"max_rejected": 0.5},
        split=ALL_TRAIN,
        output={"shuffle": False},
        sizes=TINY,
    )
    (reject,) = output.rejects
    assert reject["file"].endswith("a/cut.jpg")
    assert "does not decode" in reject["reason"]
    data = pipeline.Dataset(output.path)
    batch, labels = next(data.numpy("train", 3, shuffle=False))
    assert (batch["image_height"].tolist(), batch["image_width"].tolist()) == (
        [20, 7, 9],
        [30, 5, 9],
    )
    assert (labels.tolist(), batch["image"].shape) == ([0, 1, 1], (3, 224, 224, 3))
    np.testing.assert_allclose(
        batch["image"].mean((1, 2)), [[1] * 3, [1, 0, 0], [0.2] * 3], atol=1e-3
    )
    (path := tmp_path / "one.png").write_bytes(files["b/alpha.png"])
    again = data.transform([{"image": files["a/grey.jpg"]}, {"image": path}])
    np.testing.assert_array_equal(again["image"], batch["image"][:2])
