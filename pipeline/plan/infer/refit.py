"""Takes from the output under `ids_from` what a new sample must not decide otherwise."""

from collections.abc import Collection

from pipeline.config.model import OTHER_COLUMNS, Config
from pipeline.errors import ConfigError
from pipeline.messages.findings import Finding
from pipeline.plan import kept_ids
from pipeline.plan.base_output import BaseOutput
from pipeline.plan.infer.resolved import Resolved
from pipeline.rows.column_names import folded


def resolve(resolved: Resolved, file_columns: Collection[str]) -> None:
    """Gives the config the earlier split, and the spellings and inferred ops that made ids."""
    config = resolved.config
    if not config.ids_from:
        return
    earlier = BaseOutput(config.ids_from)
    spelt = {folded(name): name for name in file_columns}
    present = {name for name in earlier.config.columns if folded(name) in spelt}
    config = _with_split(_with_features(config, earlier, present), earlier, present)
    resolved.config, split = config, config.split
    is_drawn = split.goes_by_key and (
        len(split.names) > 1 if split.names else not config.input.is_split
    )
    is_hashed_otherwise = earlier.manifest.other_hashes and earlier.config.split.goes_by_key
    if is_drawn and (is_hashed_otherwise or not split.is_stable):
        cause = (
            "hashed its rows otherwise" if is_hashed_otherwise else "has exact shares in its splits"
        )
        message = f"{earlier.folder} {cause}, so a row of its train could now be held out."
        resolved.findings.append(Finding("unrepeatable_split", message))


def _with_features(config: Config, earlier: BaseOutput, present: set[str]) -> Config:
    available = {*present, *config.added_columns} - set(config.drop)
    entries = {
        name: entry
        for name, entry in earlier.manifest.features.items()
        if kept_ids.has_ids(entry) and set(entry.columns) <= available
    }
    sources = earlier.config.lineage(name for entry in entries.values() for name in entry.columns)
    columns = {
        name: column for name, column in earlier.config.columns.items() if name in sources & present
    }
    config = config.changed(columns=columns | config.columns)
    if not config.infers_features:
        return config
    excluded = config.excluded_from_inference
    inferred = {
        name: chain
        for name, chain in earlier.config.declared_features.items()
        if name in entries and name in available and name not in excluded
    }
    return config.changed(features={OTHER_COLUMNS: (), **inferred, **(config.features or {})})


def _with_split(config: Config, earlier: BaseOutput, present: set[str]) -> Config:
    split, before = config.split, earlier.config.split
    if not (split.goes_by_key and before.goes_by_key and before.key):
        return config
    if (
        "split" not in config.model_fields_set
        and config.input.is_split == earlier.config.input.is_split
    ):
        split = before
    elif not split.key:
        open_keys = {"key", "ignore", "seed", "copies"} - split.model_fields_set
        split = split.changed(**{key: getattr(before, key) for key in open_keys})
    available = {*present, *config.added_columns}
    for name in (name for name in split.key or () if name in before.key and name not in available):
        raise ConfigError(
            f"The split of {earlier.folder} goes by the column {name!r}, which the input lacks, so"
            " its rows would change sides. Add the column, or give a `split.key` for a new split."
        )
    ignored = split.ignore and tuple(filter(available.__contains__, split.ignore))
    return config.changed(split=split.changed(ignore=ignored))
