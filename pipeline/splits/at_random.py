"""The method `random`."""

from pipeline.splits.base import Split


class RandomSplit(Split):
    """Deals rows out at random, in exact counts. Copies of a row may go to different splits."""
