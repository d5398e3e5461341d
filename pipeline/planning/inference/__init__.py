"""Fills in what a config leaves out, from a sample of the train files."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from pipeline.config.input import Column
from pipeline.config.model import Config, Label
from pipeline.errors import ConfigError
from pipeline.formats import readers
from pipeline.formats.readers.base import Reader
from pipeline.formats.sources import Source
from pipeline.planning import key_types
from pipeline.planning.inference import columns, features, sample
from pipeline.planning.inference.earlier import Earlier
from transforms.ops import parse_op
from transforms.ops.base import Op
from transforms.options import suggest


@dataclass
class Resolved:
    """A config with no gaps, and the reason for each choice by section and key."""

    config: Config
    sources: list[Source]
    reasons: dict[tuple[str, str], str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def resolve(config: Config, sources: Sequence[Source], output: str | None = None) -> Resolved:
    """Settles the format, each column's type, the features and the split's defaults.

    Args:
        output: The folder whose rows must stay in their splits, if it holds an earlier output.
    """
    earlier = Earlier(config.transform_from) if config.transform_from else None
    options = earlier.input(config.input) if earlier else config.input
    options = options.changed(format=options.format or readers.format_of(sources))
    sources = readers.reader_for(options).arrange(sources)
    # Rows of other splits must not even choose a type.
    train = [one for one in sources if one.split in ("", config.split.train)] or list(sources)
    train.sort(key=lambda source: not source.size)
    named = [*config.columns, *config.used_columns, *(earlier.config.columns if earlier else ())]
    options = readers.reader_for(options).sniff(train[0], named)
    if earlier and not config.input.names:
        options = earlier.named(options)
    reader = readers.reader_for(options)
    cells = sample.read(reader, train, named)
    config = earlier.config_for(config, cells.column_names) if earlier else config
    if reader.label and not (config.label or earlier):
        config = config.changed(label=Label(column=reader.label))
    types = reader.implied(cells.column_names) | config.columns
    resolved = Resolved(config.changed(input=options, columns=types), sources)
    _type_columns(resolved, cells, reader)
    if not (config.features or config.preprocessing_fn or earlier):
        _choose_features(resolved, cells, reader)
    resolved.config = resolved.config.with_defaults()
    inferred = [name for name in cells.column_names if not types.get(name, Column()).type]
    _settle_key_types(resolved, cells.select(inferred), output)
    return resolved


def without_sample(config: Config, output: str | None = None) -> Resolved:
    """Fills the gaps of a config that gives every column's type, by type alone."""
    if config.transform_from:
        config = Earlier(config.transform_from).config_for(config, list(config.columns))
    elif not (config.features or config.preprocessing_fn):
        chains = {
            name: (parse_op(features.by_type(column)),)
            for name, column in config.columns.items()
            if column.type and name not in _spared(config)
        }
        config = config.changed(features=chains or None)
    resolved = Resolved(config.with_defaults(), [])
    _settle_key_types(resolved, pa.table({}), output)
    return resolved


def _settle_key_types(resolved: Resolved, inferred: pa.Table, output: str | None) -> None:
    config, key = resolved.config, set(resolved.config.split.key or ())
    of_sample = {
        name: key_types.of_sample(inferred[name], config.columns[name].under(config.input))
        for name in key.intersection(inferred.column_names)
    }
    earlier = key_types.of_output(output) if output and key else {}
    resolved.config = key_types.settled(config, key_types.inheritable(earlier, config), of_sample)
    fresh = key_types.settled(config, of_sample)
    resolved.warnings += key_types.warnings(resolved.config, fresh, earlier)
    given = {*earlier, *(config.split.hash_as or ())}
    retyped = [name for name in of_sample if of_sample[name] != config.columns[name].type]
    if newly_retyped := sorted(set(retyped) - given):
        resolved.warnings.append(
            f"The whole numbers in {', '.join(map(repr, newly_retyped[:10]))} are read as floats"
            " and hashed as ints for the split. An output of format version 1 hashed them as"
            " floats, and so has other splits. Set `split.hash_as` to choose."
        )


def _spared(config: Config) -> set[str | None]:
    """Returns the columns that have a job other than to be features."""
    label = config.label.column if config.label else None
    return {label, config.split.column if config.split.names_splits else None}


def _type_columns(resolved: Resolved, cells: pa.Table, reader: Reader) -> None:
    config = resolved.config
    unseen = {name: one for name, one in config.columns.items() if name not in cells.column_names}
    for name, column in unseen.items():
        if not (reader.sparse and column.type):
            raise ConfigError(
                f"columns: unknown column {name!r}. {suggest(name, cells.column_names)}"
            )
    allowed: dict[str, set[str]] = {}
    for feature, sources in config.feature_sources.items():
        takes = set((config.features or {})[feature][0].takes)
        for name in sources:
            allowed[name] = allowed.get(name, takes) & takes
    guesses = columns.guess_all(cells, config.columns, config.input, allowed, reader)
    used = set(config.used_columns if config.features else guesses) | set(config.columns)
    found: dict[str, Column] = {}
    for name, guess in guesses.items():
        if name in used and guess.ambiguity:
            raise ConfigError(f"Column {name!r} {guess.ambiguity}")
        if name in used and guess.warning:
            resolved.warnings.append(f"Column {name!r} {guess.warning}")
        found[name] = guess.column
        is_text = guess.column.column_type.is_text and not guess.column.row_shape
        if is_text and guess.column.under(config.input).missing is None:
            if markers := columns.markers_in(cells[name]):
                resolved.reasons["columns", name] = (
                    f"has {', '.join(markers)}, which count as values unless `missing` lists them"
                )
    resolved.config = config.changed(columns=found | unseen)


def _choose_features(resolved: Resolved, cells: pa.Table, reader: Reader) -> None:
    config = resolved.config
    spared = _spared(config)
    shared_values = config.shape.context_columns[len(config.shape.key_columns) :]
    chains: dict[str, tuple[Op, ...]] = {}
    for name in cells.column_names:
        if name in config.shape.record_key and name not in (*spared, *shared_values):
            chains[name] = (parse_op("keep"),)
            resolved.reasons["features", name] = "names the group"
        elif name not in spared and name not in reader.notes:
            column = config.columns[name].under(config.input)
            settings, reason = features.choose(name, cells[name], column, is_prose=reader.is_prose)
            if settings:
                chains[name], resolved.reasons["features", name] = (parse_op(settings),), reason
            else:
                resolved.reasons["columns", name] = f"left out: {reason}"
    empty = [name for (_, name), why in resolved.reasons.items() if why.endswith(features.EMPTY)]
    if empty:
        names = ", ".join(map(repr, empty[:5])) + ", ..." * (len(empty) > 5)
        resolved.warnings.append(
            f"Left out as empty in the first rows: {names}. List `features` to store them."
        )
    if not chains:
        left_out = "; ".join(f"{name!r} {why}" for (_, name), why in resolved.reasons.items())
        if not config.label:
            raise ConfigError(f"No column makes a feature ({left_out[:300]}). List `features`.")
        resolved.warnings.append(f"Only the label is stored ({left_out[:300]}). List `features`.")
    resolved.config = config.changed(features=chains or None)
