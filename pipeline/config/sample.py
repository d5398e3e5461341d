"""The key `sample`: which of train's rows are stored."""

import pydantic

from pipeline.config.expressions import Sql
from transforms.options import Options

WEIGHT = "sample_weight"
"""The key of the weight that makes up for sampling, unless the config has a `weight`."""


class Sample(Options):
    """Stores a random share of some of train's rows, with a weight that makes up for the rest.

    Histories, statistics and class weights are those of all rows.

    Attributes:
        where: An SQL condition for the rows that may be left out. By default all may.
        keep: The share of those rows to store.
    """

    where: Sql | None = None
    keep: float = pydantic.Field(ge=1e-9, le=1)
