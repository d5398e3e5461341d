"""What a training job imports. It needs TensorFlow, and neither Beam nor tf.Transform."""
