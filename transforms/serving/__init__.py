"""The SavedModel that TensorFlow Serving loads: its signatures, requests and side tables."""
