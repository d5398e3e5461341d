"""Turns shards into batches for training."""
