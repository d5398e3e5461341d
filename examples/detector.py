"""From annotations to a small exported detector, which takes encoded images.

Usage: detector.py DATA_SET WORK_FOLDER. The data set is a folder of VOC, COCO or YOLO.

Each cell of a grid predicts a class and a box. An object belongs to the cell that has its centre.
"""

import sys
from pathlib import Path

import keras
import tensorflow as tf
from keras import ops

import pipeline

SIZE, CELLS, FOUND = 64, 4, 5
STRIDE = SIZE // CELLS
# The centre of each cell, as the corners [y, x, y, x] of a box of no size.
CENTRES = STRIDE * tf.constant([[y + 0.5, x + 0.5] * 2 for y in range(CELLS) for x in range(CELLS)])


def on_grid(images: tf.Tensor, truth: dict[str, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
    """Gives each cell the offsets of its object's corners, and its class, or 0 for background."""
    centres = (truth["boxes"][..., :2] + truth["boxes"][..., 2:]) / 2
    cells = tf.cast(centres // STRIDE, tf.int32)
    is_in_cell = tf.range(CELLS**2)[:, None] == (cells[..., 0] * CELLS + cells[..., 1])[:, None]
    is_in_cell &= truth["labels"][:, None] > 0
    first = tf.argmax(is_in_cell, axis=2)
    labels = tf.where(
        tf.reduce_any(is_in_cell, 2), tf.gather(truth["labels"], first, batch_dims=1), 0
    )
    offsets = (tf.gather(truth["boxes"], first, batch_dims=1) - CENTRES) / STRIDE
    return images, tf.concat([offsets, tf.cast(labels[..., None], tf.float32)], axis=-1)


def loss(truth: tf.Tensor, predicted: tf.Tensor) -> tf.Tensor:
    labels = truth[..., 4]
    of_classes = keras.losses.sparse_categorical_crossentropy(labels, predicted[..., 4:], True)
    of_boxes = ops.sum(ops.abs(truth[..., :4] - predicted[..., :4]), axis=-1)
    return of_classes + ops.where(labels > 0, of_boxes, 0)


def best_boxes(predicted: tf.Tensor) -> dict[str, tf.Tensor]:
    """Returns the likeliest objects in the form that `load` gives, with their scores."""
    of_objects = ops.softmax(predicted[..., 4:])[..., 1:]
    scores, cells = ops.top_k(ops.max(of_objects, axis=-1), FOUND)
    boxes = ops.take_along_axis(CENTRES + predicted[..., :4] * STRIDE, cells[..., None], axis=1)
    labels = ops.take_along_axis(ops.argmax(of_objects, axis=-1) + 1, cells, axis=1)
    return {"boxes": ops.reshape(boxes, (-1, FOUND, 4)), "labels": labels, "scores": scores}


def main(data_set: Path, work: Path) -> None:
    features = {"image/encoded": {"op": "image", "size": [SIZE, SIZE]}}
    data = pipeline.build({"input": {"files": data_set}, "features": features}, work / "data")

    keras.utils.set_random_seed(0)
    images = layer = keras.Input((SIZE, SIZE, 3))
    for filters, strides in (16, 2), (32, 2), (64, 2), (64, 2), (64, 1):
        layer = keras.layers.Conv2D(filters, 3, strides, "same", activation="relu")(layer)
    layer = keras.layers.Conv2D(4 + len(data.class_names), 1)(layer)
    grid = keras.layers.Reshape((CELLS**2, -1))(layer)
    model = keras.Model(images, grid)
    model.compile(keras.optimizers.Adam(2e-3), loss)
    train, held_out = (data.load(split, 16).map(on_grid) for split in ("train", "eval"))
    model.fit(train, validation_data=held_out, epochs=25, verbose=2)

    data.export(keras.Model(images, keras.layers.Lambda(best_boxes)(grid)), work / "served/1")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
