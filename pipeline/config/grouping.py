"""The config's `group` and `windows`, which make one record of many rows."""

from typing import Literal

import pydantic

from pipeline.config.input import Names
from transforms.options import Options

MAX_ROWS = 1_000_000


class Group(Options):
    by: Names = pydantic.Field(min_length=1)
    order_by: Names = ()
    context: Names = ()
    max_rows: int = pydantic.Field(10_000, ge=1, le=MAX_ROWS)
    too_long: Literal["refuse", "cut"] = "refuse"


class Windows(Options):
    series: Names = ()
    order_by: Names = pydantic.Field(min_length=1)
    context: Names = ()
    length: int = pydantic.Field(ge=1, le=MAX_ROWS)
    horizon: int = pydantic.Field(1, ge=1, le=MAX_ROWS)
    stride: pydantic.PositiveInt = 1

    @property
    def by(self) -> tuple[str, ...]:
        return self.series
