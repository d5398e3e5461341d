"""Brings the manifest of an earlier format version up to date, in memory."""

from collections.abc import Callable

from pipeline.config import loading
from pipeline.config.model import Config
from pipeline.output import layout
from pipeline.output.manifest import FORMAT_VERSION, Manifest
from transforms.stored import StoredFeature, StoredOp


def migrated(manifest: Manifest, read: Callable[[str], bytes]) -> Manifest:
    """Returns the manifest as today's version has it. `read` gives a file of its output."""
    if manifest.format_version == FORMAT_VERSION:
        return manifest
    if manifest.format_version >= 2:  # The versions since then only add keys and files.
        return manifest.model_copy(update={"format_version": FORMAT_VERSION})
    # Version 1 left the columns, the grouping and the ops' options to config.yaml.
    config = loading.from_yaml(read(layout.CONFIG), layout.CONFIG)
    features = {name: _with_chain(name, one, config) for name, one in manifest.features.items()}
    return manifest.model_copy(
        update={
            "format_version": FORMAT_VERSION,
            "features": features,
            "columns": {name: one.under(config.input) for name, one in config.columns.items()},
            "grouping": config.grouping,
        }
    )


def _with_chain(name: str, feature: StoredFeature, config: Config) -> StoredFeature:
    """The ops that the config implies come first, and undoing them needs no options."""
    declared = (config.features or {}).get(feature.past_of or name, ()) if feature.ops else ()
    implied = feature.ops[: len(feature.ops) - len(declared)]
    chain = [*(StoredOp(options={"op": op}) for op in implied), *map(StoredOp.of, declared)]
    return feature.model_copy(update={"chain": chain})
