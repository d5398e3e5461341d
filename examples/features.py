"""A tf.Transform function of one's own, for a table with the columns x, user, text and y."""

import tensorflow as tf
import tensorflow_transform as tft

VOCABULARY_SIZE = 20


def preprocessing_fn(inputs):
    words = tf.strings.split(inputs["text"]).to_sparse()
    ids = tft.compute_and_apply_vocabulary(words, top_k=VOCABULARY_SIZE, num_oov_buckets=1)
    indices, weights = tft.tfidf(ids, VOCABULARY_SIZE + 1)
    powers = tf.stack([inputs["x"], inputs["x"] ** 2], axis=1)
    return {
        "x_for_user": tft.scale_to_z_score_per_key(inputs["x"], inputs["user"]),
        "word_indices": indices,
        "word_weights": weights,
        "component": tf.matmul(powers, tft.pca(powers, 1, tf.float32)),
        "y": inputs["y"],
    }
