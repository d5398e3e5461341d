"""The output whose graph a job applies, under `transform_from` or `--append`."""

import functools
from typing import Any

from pipeline.config.labels import Label
from pipeline.config.model import Config
from pipeline.output.manifest import Manifest
from pipeline.output.publish import swap


class BaseOutput:
    """A finished output, migrated to the current format version. Each process reads it once."""

    def __init__(self, folder: str) -> None:
        self.folder = folder

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles only the folder. A manifest lists every shard, which would make the job large."""
        return BaseOutput, (self.folder,)

    @functools.cached_property
    def manifest(self) -> Manifest:
        """The migrated manifest."""
        return swap.described(self.folder)

    @functools.cached_property
    def config(self) -> Config:
        """The migrated config."""
        return swap.config_of(self.folder)

    def with_classes(self, label: Label) -> Label:
        """Returns the label, restricted to the classes that the graph knows."""
        classes = self.manifest.features[label.column].fitted.get("classes")
        return label.changed(classes=tuple(filter(None, classes))) if classes else label
