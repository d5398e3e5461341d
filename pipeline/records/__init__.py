"""Record formats. Each encodes a column at a time, and parses from the manifest alone."""

from collections.abc import Mapping

import pyarrow as pa

from pipeline.records import elwc, example, sequence_example
from pipeline.records.specs import Features
from transforms.lazy import Tensor
from transforms.tensors import Values

FORMATS = {"example": example, "sequence_example": sequence_example, "elwc": elwc}


def encode(kind: str, values: Mapping[str, Values], features: Features) -> pa.BinaryArray:
    return FORMATS[kind].encode(values, [name for name in values if features[name].get("steps")])


def parse(kind: str, records: Tensor, features: Features) -> dict[str, Tensor]:
    """Returns the features of a batch of records, as they are stored."""
    return FORMATS[kind].parse(records, features)
