"""Generates boolean frames that spell out digits, and trains on them with CTC.

Usage: ctc.py NEW_FOLDER
"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import pipeline

ROWS, DIGITS, FRAMES_PER_DIGIT, LONGEST = 256, 5, 3, 4


def generate(path: Path) -> None:
    random = np.random.default_rng(0)
    labels = random.integers(DIGITS, size=(ROWS, LONGEST))
    labels[np.arange(LONGEST) >= random.integers(1, LONGEST + 1, (ROWS, 1))] = -1
    frames = labels.repeat(FRAMES_PER_DIGIT, axis=1)[..., None] == np.arange(DIGITS)
    frames[:, ::FRAMES_PER_DIGIT] = False
    np.savez(path, frames=frames, digits=labels)


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    generate(source := folder / "digits.npz")
    # Many of the short sequences are equal by chance, and are no copies of each other.
    config = {"input": {"files": source}, "label": "digits", "split": {"copies": "apart"}}
    data = pipeline.build(config, folder / "output")
    keras.utils.set_random_seed(0)
    model, optimizer = keras.layers.Dense(DIGITS + 1), keras.optimizers.Adam(0.1)

    @tf.function
    def step(batch: dict[str, tf.Tensor], labels: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            lengths = batch["digits_length"], batch["frames_length"]
            losses = tf.nn.ctc_loss(labels, model(batch["frames"]), *lengths, blank_index=DIGITS)
            loss = tf.reduce_mean(losses)
        optimizer.apply(tape.gradient(loss, model.weights), model.weights)
        return loss

    batches = data.load("train", 32, ctc="frames", time_major=True, epochs=8, drop_remainder=True)
    losses = [step(batch, labels) for batch, labels in batches]
    print(f"Loss before: {losses[0]:.2f}\nLoss after: {losses[-1]:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
