"""The config's `boxes`: which columns of a table hold a box."""

from typing import Self

import pydantic

from transforms.options import Options

_Four = tuple[str, str, str, str]


class BoxColumns(Options):
    """Makes one row of each image, from a table with a row for each box.

    Attributes:
        image: The column that names the image.
        class: The column of the box's class.
        corners: The columns of its left, top, right and bottom edges. They count pixels from 0, or
            are shares of the image's size if none in the table is over 1.
        corner_and_size: In place of `corners`: the left and top edges, the width and the height.
        image_size: The columns of the image's width and height, which are compared with its pixels.
            By default they are `width` and `height`, if the table has them. `[]` says that it has
            none.
    """

    model_config = pydantic.ConfigDict(serialize_by_alias=True)

    image: str
    class_: str = pydantic.Field(alias="class")
    corners: _Four | None = None
    corner_and_size: _Four | None = None
    image_size: tuple[str, ...] | None = None

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.corners) == bool(self.corner_and_size):
            raise ValueError("give `corners`, or else `corner_and_size`")
        if len(self.image_size or ()) not in (0, 2):
            raise ValueError("`image_size` lists the columns of a width and of a height")
        return self

    @property
    def of_boxes(self) -> tuple[str, ...]:
        """The columns of a box's class and of its four numbers."""
        return self.class_, *(self.corners or self.corner_and_size or ())
