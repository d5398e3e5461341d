"""A graph on disk, in tf.Transform's layout: tracing it, describing it and loading it."""
