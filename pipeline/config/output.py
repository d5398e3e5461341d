"""The config's `output`."""

from typing import Annotated, Literal

import pydantic

from pipeline.records import ENCODINGS
from transforms.options import Options, one_of


class Output(Options):
    """How the records are stored.

    Attributes:
        format: The kind of record. `elwc` is TensorFlow Ranking's `ExampleListWithContext`.
        num_shards: How many files each split has. By default it is a power of two, with up to 64
            MiB of raw values in each.
        compression: How the files are compressed.
        shuffle: `false` keeps the order of the input files.
    """

    format: Annotated[str, one_of(ENCODINGS)] = "example"
    num_shards: int | None = pydantic.Field(None, ge=1, le=99_999)
    compression: Literal["gzip"] | None = None
    shuffle: bool = True
