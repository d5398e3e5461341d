"""Every way to make one record of several rows, by its key in the config."""

from collections.abc import Mapping
from typing import Any

from pipeline.config.shapes import groups, windows
from pipeline.config.shapes.base import Shape

SHAPES: dict[str, type[Shape]] = {"group": groups.Group, "windows": windows.Windows}


def shape_in(settings: Mapping[str, Any]) -> Shape:
    """Returns the shape that a config's settings describe. The default is one row per record."""
    for key, shape in SHAPES.items():
        if settings.get(key) is not None:
            return shape.model_validate(settings[key])
    return Shape()
