import numpy as np

from pipeline.config.splits.base import Split


class LargestLast(Split):
    """Holds out the rows with the largest whole numbers, to test how a model extrapolates."""

    takes = ("ratios", "column")
    needs_column = True

    descending: bool = False

    def place(self, values, column):
        numbers = values.to_numpy()
        return {"rank": (~numbers if self.descending else numbers).view(np.uint64) ^ 2**63}
