"""Brings the manifest and the config of an earlier format version up to date, in memory.

No other module knows of earlier versions.
"""

from collections.abc import Callable
from typing import Any

from pipeline.config import loading
from pipeline.config.model import Config
from pipeline.output import layout
from pipeline.output.manifest import FORMAT_VERSION, Manifest, OtherHashes
from transforms.features.stored import StoredFeature, StoredOp

Read = Callable[[str], bytes]
"""Reads a file of the output, given its name."""

_SAME_KEYS = {"int": ["whole_number"], "string": ["missing", "word"], "text": ["missing", "word"]}
"""The kinds of key that version 5 hashes as before, by the type that they were hashed as."""


def migrated(stored: Manifest, read: Read) -> Manifest:
    """Returns a manifest in the current format version."""
    if stored.format_version == FORMAT_VERSION:
        return stored
    config = config_of(stored, read)
    changes: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "other_hashes": OtherHashes(same_keys=_same_keys(config, _settings(read))),
        "lists_with_gaps": [
            name
            for name, distribution in stored.baseline.columns.items()
            if distribution.missing and name in stored.columns and stored.columns[name].row_shape
        ],
    }
    if stored.format_version == 1:  # It left the columns and the ops' options to config.yaml.
        changes |= {
            "features": {
                name: _with_chain(name, feature, config)
                for name, feature in stored.features.items()
            },
            "columns": {
                name: column.under(config.input) for name, column in config.columns.items()
            },
            "grouping": config.grouping,
        }
    return stored.model_copy(update=changes)


def config_of(stored: Manifest, read: Read) -> Config:
    """Returns an output's config in the current format, given its unmigrated manifest."""
    settings = _settings(read)
    if stored.format_version < 5:
        split = settings.get("split", {})
        split.pop("hash_as", None)
        if split.get("method") in ("random", "stratified"):
            split["copies"] = "apart"
        if settings.get("windows"):
            settings["windows"]["every"] = "row"
        # An old graph rounds every float and reads every time in UTC, and must go on doing so.
        settings["checks"] = {"allow": {"rounded_values": True, "several_offsets": True}}
    return loading.validate(settings)


def _settings(read: Read) -> dict[str, Any]:
    return loading.parse_yaml(read(layout.CONFIG), layout.CONFIG)


def _same_keys(config: Config, settings: dict[str, Any]) -> list[str]:
    """Returns the kinds of split key whose hash is unchanged. Only a one-column key has any."""
    name, *further_names = config.split.key or [""]
    column = config.columns.get(name)
    if further_names or not column or column.row_shape:
        return []
    hashed_as = settings.get("split", {}).get("hash_as", {}).get(name, column.type)
    is_spelt_otherwise = column.format or (hashed_as == "text" and column.replace)
    return [] if is_spelt_otherwise else _SAME_KEYS.get(hashed_as, [])


def _with_chain(name: str, feature: StoredFeature, config: Config) -> StoredFeature:
    """Returns a version 1 feature with its chain of ops rebuilt from the config.

    The ops that the config only implies come first. Inverting them needs no options.
    """
    declared = (config.features or {}).get(feature.past_of or name, ()) if feature.ops else ()
    implied = feature.ops[: len(feature.ops) - len(declared)]
    chain = [*(StoredOp(options={"op": op}) for op in implied), *map(StoredOp.of, declared)]
    return feature.model_copy(update={"chain": chain})
