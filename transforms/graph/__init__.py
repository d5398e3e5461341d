"""Runs features on tensors, and saves and loads the tf.Transform graph."""
