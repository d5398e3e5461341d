"""The batches of `Dataset.numpy`."""

from collections.abc import Iterator
from typing import Any

from pipeline.dataset import forks
from pipeline.dataset.files import Files
from pipeline.errors import DataError
from transforms.lazy import Tensor, tf


class NumpyBatches:
    """Writable NumPy arrays. Each loop over them is a new pass, in a new order if shuffled.

    `next` takes batches from a pass of its own.
    """

    def __init__(self, dataset: Tensor, files: Files, split: str) -> None:
        self._dataset, self._files, self._split = dataset, files, split
        self._own_pass = iter(self)

    def __next__(self) -> Any:
        return next(self._own_pass)

    def __iter__(self) -> Iterator[Any]:
        forks.check_runtime()
        try:
            for batch in self._dataset:
                yield tf.nest.map_structure(lambda values: values.numpy(), batch)
        except tf.errors.OpError as error:
            with self._files.unreplaced():
                if not isinstance(error, tf.errors.DataLossError):
                    raise
                raise DataError(
                    f"A shard of {self._split!r} is damaged. `recordmill verify"
                    f" {self._files.folder}` tells which."
                ) from error
