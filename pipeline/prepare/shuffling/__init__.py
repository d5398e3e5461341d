"""Puts each split's records into buckets, in their final order."""
