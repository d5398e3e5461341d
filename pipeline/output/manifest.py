"""Reads and writes `manifest.json`."""

import json
from typing import Any

from pipeline.errors import DataError
from pipeline.output import layout

FORMAT_VERSION = 1

Manifest = dict[str, Any]


def dumps(manifest: Manifest) -> bytes:
    return json.dumps(manifest, indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def loads(data: bytes, path: str) -> Manifest:
    try:
        manifest: Manifest = json.loads(data)
        if (version := manifest["format_version"]) > FORMAT_VERSION:
            raise DataError(f"{path} has format version {version}. Upgrade Recordmill to open it.")
        outside = [name for name in files_of(manifest) if not layout.is_inside(name)]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise DataError(f"{path} is damaged, or is not Recordmill's manifest.") from None
    if outside:
        raise DataError(f"{path} lists {outside[0]!r}, which is outside its folder.")
    return manifest


def files_of(manifest: Manifest) -> dict[str, dict[str, Any]]:
    """Returns the size and checksum of every file that the manifest vouches for, by path."""
    shards = (shard for split in manifest["splits"].values() for shard in split["shards"])
    return {**manifest["files"], **{shard["path"]: shard for shard in shards}}
