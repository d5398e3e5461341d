"""Image files, in a folder for each class."""

from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.input.readers.folders import FolderReader
from pipeline.input.sources import Source
from transforms.columns.spelling import Column


@dataclass(frozen=True)
class Images(FolderReader):
    """A file's path is the column `image`, or the one of `names`. Its folder's name is `label`."""

    suffixes = (".jpg", ".jpeg", ".png", ".gif", ".bmp", ".webp", ".tif", ".tiff")

    def implied(self, names: Sequence[str]) -> dict[str, Column]:
        return {self._column: Column(type="image"), "label": Column(type="string")}

    def content(self, file: Source) -> dict[str, str]:
        return {self._column: file.path}

    @property
    def _column(self) -> str:
        return self.options.names[0] if self.options.names else "image"
