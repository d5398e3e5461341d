"""Takes from the output under `ids_from` what a new sample must not decide otherwise."""

import functools
from collections.abc import Collection

from pipeline.config.model import OTHER_COLUMNS, Config
from pipeline.config.uses import Role
from pipeline.errors import ConfigError
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.plan import constants, kept_ids
from pipeline.plan.base_output import BaseOutput
from pipeline.plan.infer.resolved import Resolved
from pipeline.rows.column_names import folded
from transforms.columns.spelling import Column

_OTHER = "was split by other settings"


def resolve(resolved: Resolved, file_columns: Collection[str]) -> None:
    """Gives the config the earlier split, and the spellings and inferred ops that made ids."""
    config = resolved.config
    if not config.ids_from:
        return
    earlier = BaseOutput(config.ids_from)
    spelt = {folded(name): name for name in file_columns}
    present = {name for name in earlier.config.columns if folded(name) in spelt}
    resolved.config = _with_split(_with_features(config, earlier, present), earlier, present)
    if cause := _cause_of_moves(resolved.config, earlier):
        message = f"{earlier.folder} {cause}, so a row of its train could now be held out."
        before = earlier.config.split.model_dump(mode="json", exclude_defaults=True)
        choices = {"To keep its split": advice.setting("split", before)} if cause == _OTHER else {}
        resolved.findings.append(Finding("unrepeatable_split", message, choices))


def _cause_of_moves(config: Config, earlier: BaseOutput) -> str | None:
    split, before = config.split, earlier.config.split
    is_divided = len(split.names) > 1 if split.names else not config.input.is_split
    if not is_divided:
        return None
    if split.goes_by_key and before.goes_by_key and earlier.manifest.other_hashes:
        return "hashed its rows otherwise"
    if split.goes_by_key and not split.is_stable:
        return "has exact shares in its splits" if before.method == split.method else _OTHER
    spelling = earlier.config.columns.get(before.column or "", Column(type="timestamp"))
    parse = functools.partial(
        constants.parsed, before.column or "", spelling.under(earlier.config.input)
    )
    return None if split.with_defaults(()).keeps_train_of(before, parse) else _OTHER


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
    # An id stays no feature, even if a file that was sent twice repeats it.
    ids = present.intersection(earlier.config.split.ignore or ()) - set(
        earlier.config.columns_for(Role.USED)
    )
    return config.changed(
        features={OTHER_COLUMNS: (), **inferred, **(config.features or {})},
        drop=(*config.drop, *sorted(ids - excluded)),
    )


def _with_split(config: Config, earlier: BaseOutput, present: set[str]) -> Config:
    split, before = config.split, earlier.config.split
    has_same_files = config.input.is_split == earlier.config.input.is_split
    if "split" not in config.model_fields_set and has_same_files:
        split = before
    elif split.goes_by_key and before.goes_by_key:
        open_keys = {"key", "ignore", "seed", "copies"} - split.model_fields_set
        open_keys |= (
            {"ratios"}
            if has_same_files and not (split.ratios or split.folds or before.folds)
            else set()
        )
        split = split.changed(**{key: getattr(before, key) for key in open_keys})
    if not (split.goes_by_key and before.key):
        return config if split is config.split else config.changed(split=split)
    available = {*present, *config.added_columns}
    for name in (name for name in split.key or () if name in before.key and name not in available):
        raise ConfigError(
            f"The split of {earlier.folder} goes by the column {name!r}, which the input lacks, so"
            " its rows would change sides. Add the column, or give a `split.key` for a new split."
        )
    ignored = split.ignore and tuple(filter(available.__contains__, split.ignore))
    return config.changed(split=split.changed(ignore=ignored))
