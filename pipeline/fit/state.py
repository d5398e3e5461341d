"""What is fitted so far, light enough for a side input."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import DataError
from pipeline.output.linked_files import Linked
from pipeline.plan.precision import Precision
from pipeline.runtime import storage
from pipeline.runtime.scratch import Scratch
from transforms.analysis.fits import Fits, OpFit
from transforms.features.dag import Node, NodeId
from transforms.fitting import FitError, FitInputs, FittedValues


@dataclass(frozen=True)
class FitState:
    """The fits of some nodes. Their assets are blobs, since a vocabulary may be large.

    Attributes:
        files: The files that ops name, in the state in which they were read.
    """

    inputs: FitInputs
    fits: Fits
    files: Linked
    precision: Precision

    def values_of(self, nodes: Iterable[Node], folder: Path) -> dict[NodeId, FittedValues]:
        """Returns the fitted values of some nodes, and writes their assets into a local folder."""
        fits = {node.id: self.fits[node.id] for node in nodes}
        assets = {name: blob for fit in fits.values() for name, blob in fit.assets.items()}
        for name, blob in assets.items():
            storage.write(str(folder / name), blob.read())
        return {
            node_id: FittedValues(node_id[0], fit.values, str(folder))
            for node_id, fit in fits.items()
        }


def with_stored_assets(fits: Fits, scratch: Scratch) -> dict[NodeId, OpFit]:
    """Moves the contents of new assets into scratch files. A shared fit is stored only once."""
    stored: dict[int, OpFit] = {}
    for fit in fits.values():
        if id(fit) not in stored:
            assets = {name: scratch.put_bytes(data) for name, data in fit.assets.items()}
            stored[id(fit)] = dataclasses.replace(fit, assets=assets)
    return {node_id: stored[id(fit)] for node_id, fit in fits.items()}


@contextlib.contextmanager
def as_data_errors() -> Iterator[None]:
    """Turns an op's `FitError` into a `DataError`, which is shown to the user."""
    try:
        yield
    except FitError as error:
        raise DataError(str(error)) from None
