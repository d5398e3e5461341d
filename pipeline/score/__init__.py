"""The stage Score, which takes the place of Write under `predict`."""
