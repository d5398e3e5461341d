"""Recognises the folders of table formats, whose files also hold rows that have been deleted."""

import contextlib
import fnmatch
import posixpath
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from pipeline.errors import DataError
from pipeline.runtime import storage

_MARKERS = {
    "Delta Lake": "_delta_log/*.json",
    "Iceberg": "metadata/*.metadata.json*",
    "Hudi": ".hoodie/hoodie.properties",
}
_MAX_FOLDERS = 200
"""Checking a folder costs requests on an object store. A table's root is among the top folders."""


def refuse(paths: Sequence[str]) -> None:
    """Raises a DataError if some Parquet files lie in the folder of a table."""
    folders: set[str] = set()
    for path in (path for path in paths if path.endswith(".parquet")):
        while (path := posixpath.dirname(path)) not in folders and not path.endswith(("/", ":")):
            folders.add(path)
    roots = [folder for folder in folders if "=" not in posixpath.basename(folder)]
    roots = sorted(roots, key=lambda folder: (folder.count("/"), folder))[:_MAX_FOLDERS]
    with ThreadPoolExecutor() as threads:
        for folder, name in zip(roots, threads.map(_format_of, roots), strict=True):
            if name:
                raise DataError(
                    f"{folder} is a table of {name}. Its files also hold old and deleted rows, and"
                    " only its log tells which. Export the table as plain Parquet, and give that."
                )


def _format_of(folder: str) -> str | None:
    for name, marker in _MARKERS.items():
        subfolder, pattern = marker.split("/")
        with contextlib.suppress(OSError):  # The folders above the input may be closed to us.
            files = storage.match(storage.join(folder, subfolder))
            if fnmatch.filter((posixpath.basename(file.path) for file in files), pattern):
                return name
    return None
