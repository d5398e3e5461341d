"""The second stage: from train's buckets to a saved tf.Transform graph."""
