"""The files beside the input that an output was made of: images, models and a user's modules.

The output lists them in `linked_files.jsonl`, so that a later run can tell if one has changed.
"""

import json
from collections.abc import Mapping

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
    if layout.LINKED_FILES not in manifest.files:
        return None
    return first_changed_in(storage.read(storage.join(output, layout.LINKED_FILES)))


def first_changed_in(listing: bytes) -> str | None:
    """Returns a file that has been changed, removed or added, given the list's content."""
    entries = {entry["path"]: entry for entry in map(json.loads, listing.splitlines())}
    present = storage.stat_all(entries)

    def is_unchanged(path: str) -> bool:
        if "size" not in entries[path]:
            return path not in present
        return contents.is_unchanged(FileState(**entries[path]), present.get(path))

    return next((path for path in entries if not is_unchanged(path)), None)
