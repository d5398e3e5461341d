"""The click job as a user's `preprocessing_fn`, with a second pass over train."""

import tensorflow as tf
import tensorflow_transform as tft


def preprocessing_fn(inputs):
    outputs = {"label": inputs["label"]}
    for name in (f"I{number}" for number in range(1, 14)):
        filled = tf.where(tf.math.is_nan(inputs[name]), 0.0, inputs[name])
        outputs[name] = tft.scale_to_z_score(filled)
    outputs["I1"] = tft.scale_to_0_1(outputs["I1"])
    for name in "C1", "C2", "C3":
        outputs[name] = tft.compute_and_apply_vocabulary(inputs[name])
    return outputs
