"""Tells whether an output is what a run would build, so that the run need do no work."""

import hashlib

from pipeline.errors import ConfigError, DataError
from pipeline.output import integrity, layout, linked_files
from pipeline.output.manifest import Manifest
from pipeline.output.publish import swap
from pipeline.output.publish.destination import Destination
from pipeline.runtime import storage


def up_to_date(destination: Destination) -> Manifest | None:
    """Returns the manifest of an output of the same config and input, or raises if it is stale."""
    output, manifest = destination.output, swap.current(destination.output)
    if not manifest or not destination.would_keep(manifest):
        return None
    files = storage.tree(output)
    published = files[layout.MANIFEST].modified
    expected = {
        storage.join(output, name): integrity.ExpectedFile(entry.bytes, entry.sha256, published)
        for name, entry in manifest.all_files.items()
    }
    present = {file.path: file for file in files.values()}
    if damaged := integrity.damaged(expected, present, hashlib.sha256):
        raise DataError(
            f"{damaged[0]} is missing or changed. Give `--overwrite` to build the output again."
        )
    if changed := linked_files.first_changed(output, manifest):
        raise ConfigError(
            f"{changed} has changed since {output} was built. `--overwrite` builds it again."
        )
    return manifest
