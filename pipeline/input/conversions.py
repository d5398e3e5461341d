"""The files that are stored in another form than they have."""

from collections.abc import Callable

from pipeline.input import images
from pipeline.input.annotations import masks
from transforms.columns.spelling import Column

CONVERTERS: dict[str | None, Callable[[bytes, Column], tuple[bytes, str | None]]] = {
    "image": lambda content, _: images.converted(content),
    "mask": masks.converted,
}
"""For a column type, a function that returns the bytes to store, and any reason to tell users."""
