"""The files beside the input that an output was made of: images, models and a user's modules.

The output lists them in `linked_files.jsonl`, so that a later run can tell if one has changed.
"""

import json
from collections.abc import Mapping

from pipeline.output import layout
from pipeline.output.manifest import Manifest
from pipeline.runtime import storage
from pipeline.runtime.storage.base import File

Linked = Mapping[str, File | None]
"""Files by path. One that was looked for and absent counts too."""


def lines(files: Linked) -> bytes:
    """Returns a stretch of the list."""
    entries = ({"path": path, "state": _state(file)} for path, file in files.items())
    return "".join(json.dumps(entry) + "\n" for entry in entries).encode()


def first_changed(output: str, manifest: Manifest) -> str | None:
    """Returns a listed file that has since been changed, removed or added."""
    if layout.LINKED_FILES not in manifest.files:
        return None
    return first_changed_in(storage.read(storage.join(output, layout.LINKED_FILES)))


def first_changed_in(listing: bytes) -> str | None:
    """The same, given the list."""
    entries = map(json.loads, listing.splitlines())
    states = {entry["path"]: entry["state"] for entry in entries}
    present = storage.stat_all(states)
    return next((path for path in states if _state(present.get(path)) != states[path]), None)


def _state(file: File | None) -> list[object] | None:
    return [file.size, file.modified, file.version] if file else None
