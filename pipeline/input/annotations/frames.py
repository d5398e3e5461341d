"""Tells on which pixels an annotation was drawn, if EXIF turns its image, and turns it too."""

from dataclasses import dataclass

import numpy as np

from pipeline.input.images import Geometry, Unusable

_TURNS = {
    2: (0, 1, 0),
    3: (0, 1, 1),
    4: (0, 0, 1),
    5: (1, 0, 0),
    6: (1, 1, 0),
    7: (1, 1, 1),
    8: (1, 0, 1),
}


@dataclass(frozen=True)
class Turn:
    """The steps from an annotation's frame to the upright image, in their order.

    Attributes:
        is_in_doubt: Whether nothing tells the frame, so that the upright one is assumed.
    """

    transposes: bool = False
    flips_x: bool = False
    flips_y: bool = False
    is_in_doubt: bool = False

    @classmethod
    def of(cls, image: Geometry, size: tuple[int, int] | None, drawn_on: str | None) -> "Turn":
        """Chooses the frame by the size that an annotation gives its image, or else by `drawn_on`.

        Raises `Unusable` if that size is not the image's.
        """
        if size and size not in (image.size, image.stored_size):
            stated, true = ("{} by {}".format(*pair) for pair in (size, image.size))
            raise Unusable(
                f"is for an image of another size than the file has. It is for {stated}, not {true}"
            )
        if not image.is_turned:
            return cls()
        if size and image.size != image.stored_size:
            drawn_on = "upright" if size == image.size else "stored"
        if drawn_on == "stored":
            return cls(*map(bool, _TURNS[image.orientation]))
        return cls(is_in_doubt=not drawn_on)

    def frame_of(self, image: Geometry) -> tuple[int, int]:
        """Returns the width and the height that the annotation was drawn on."""
        return image.size[::-1] if self.transposes else image.size

    def corners(self, left: float, top: float, right: float, bottom: float) -> tuple[float, ...]:
        """Turns a box whose edges are shares of the image's size."""
        if self.transposes:
            left, top, right, bottom = top, left, bottom, right
        if self.flips_x:
            left, right = 1 - right, 1 - left
        if self.flips_y:
            top, bottom = 1 - bottom, 1 - top
        return left, top, right, bottom

    def pixels(self, rows: np.ndarray) -> np.ndarray:
        """Turns a matrix of pixels."""
        rows = rows.T if self.transposes else rows
        return rows[:: -1 if self.flips_y else 1, :: -1 if self.flips_x else 1]
