"""The files beside the input that an output was made of: images, models and a user's modules.

The output lists them in `linked_files.jsonl`, so that a later run can tell if one has changed.
"""

import json
from collections.abc import Iterator, Mapping

from pipeline.output import layout
from pipeline.output.manifest import Manifest
from pipeline.runtime import storage
from pipeline.runtime.storage import contents
from pipeline.runtime.storage.base import FileState

Linked = Mapping[str, FileState | None]
"""File states by path. A file that was looked for and was absent has None."""


def lines(files: Linked) -> bytes:
    """Returns the lines of `linked_files.jsonl` for these files."""
    entries = (file.state if file else {"path": path} for path, file in files.items())
    return "".join(json.dumps(entry) + "\n" for entry in entries).encode()


def first_changed(output: str, manifest: Manifest) -> str | None:
    """Returns a listed file that has since been changed, removed or added."""
    return first_changed_in(_listing(output, manifest))


def first_rewritten(output: str, manifest: Manifest) -> str | None:
    """Returns a listed file that has since been changed or added. The others may have moved."""
    return next((path for path, is_there in _changes(_listing(output, manifest)) if is_there), None)


def first_changed_in(listing: bytes) -> str | None:
    """Returns a file that has been changed, removed or added, given the list's content."""
    return next((path for path, _ in _changes(listing)), None)


def _listing(output: str, manifest: Manifest) -> bytes:
    is_listed = layout.LINKED_FILES in manifest.files
    return storage.read(storage.join(output, layout.LINKED_FILES)) if is_listed else b""


def _changes(listing: bytes) -> Iterator[tuple[str, bool]]:
    """Yields each path whose file is not as it was listed, and whether there is a file now."""
    entries = {entry["path"]: entry for entry in map(json.loads, listing.splitlines())}
    present = storage.stat_all(entries)

    def is_unchanged(path: str) -> bool:
        if "size" not in entries[path]:
            return path not in present
        return contents.is_unchanged(FileState(**entries[path]), present.get(path))

    return ((path, path in present) for path in entries if not is_unchanged(path))
