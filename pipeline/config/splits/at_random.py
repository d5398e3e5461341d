"""The method `random`."""

from pipeline.config.splits.base import Split


class RandomSplit(Split):
    """Deals rows out at random, in counts that are exact but for the rows of one `key`."""
