"""Fills in what each `join` leaves out, from a sample of its side table."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import pyarrow as pa

from pipeline.config import loading, rendering
from pipeline.config.input import Input
from pipeline.config.join import Join
from pipeline.config.model import Config
from pipeline.config.uses import Role
from pipeline.errors import ConfigError
from pipeline.input import readers, sources
from pipeline.input.parsing import strings
from pipeline.messages.findings import Finding
from pipeline.plan.infer import choices, columns, features, ids, key_spellings, times
from pipeline.plan.infer.demands import Demands, demands_of
from pipeline.plan.infer.resolved import Resolved
from pipeline.plan.infer.sample import Sample, Sampler
from pipeline.rows.column_names import folded
from transforms.columns.spelling import Column
from transforms.ops import parse_op
from transforms.options import suggest

USUAL_LOOKUP_BYTES, MAX_LOOKUP_BYTES = 64 * 2**20, 256 * 2**20
"""A table up to the usual size is looked up by default. Above the maximum, it might not fit in a
SavedModel."""


def resolve(resolved: Resolved, output: str | None, input_cells: Mapping[str, pa.Array]) -> None:
    """Gives each join its reader's options, and the types of the columns that the config uses."""
    joins = []
    for join in resolved.config.join:
        try:
            joins.append(_resolved(join, resolved, output, input_cells))
        except ConfigError as error:
            raise ConfigError(f"join ({join.name}): {error}") from None
    resolved.config = resolved.config.changed(join=tuple(joins))


def _resolved(
    join: Join, resolved: Resolved, output: str | None, input_cells: Mapping[str, pa.Array]
) -> Join:
    config, listed = resolved.config, sources.find(join, output)
    given = Input(**join.model_dump(include=set(Input.model_fields), exclude_defaults=True))
    given, files = readers.arranged(given, listed)
    resolved.side_sources.append(files)
    used = [*config.columns_for(Role.USED | Role.SPLIT_KEY), *config.drop]
    named = [*join.pairs.values(), *join.columns]
    named += [name.removeprefix(join.prefix) for name in used if name.startswith(join.prefix)]
    filled_first = readers.filled_first(files)
    options = readers.reader_for(given).sniff(filled_first[0], named)
    reader = readers.reader_for(options)
    sampler = Sampler(reader, filled_first, named)
    sample = sampler.spread()

    wanted = _wanted(join, config, used, sample)
    declared = dict.fromkeys(wanted, Column()) | reader.implied(wanted) | join.columns
    side_config = Config(
        input=options.changed(max_rejected=1), columns=declared, dedupe=tuple(declared)
    )
    side = Resolved(side_config, files)
    lenient = readers.reader_for(side_config.input)  # The job names the line of any bad row.
    guesses = columns.guess_all(sample, side_config, lenient, _demands(join, config, sample))
    setting_for = functools.partial(rendering.side_column_setting, config, join)
    choices.type_columns(side, guesses, sample, reader, setting_for)
    for ours, theirs in join.key.items():
        if ours in input_cells and side.config.columns[theirs].type == "string":
            side_keys = sample.cells[theirs], side.config.columns[theirs].under(options)
            side.findings += key_spellings.of(ours, input_cells[ours], config, *side_keys)
    of_reader = [*reader.findings_of(filled_first[0], given), *sampler.first_rows.findings]
    side.findings += (_under_join(finding, join, config) for finding in of_reader)
    resolved.findings += [
        dataclasses.replace(finding, message=f"{join.name}: {finding.message}")
        for finding in side.findings
    ]
    typed = {name: _without_files(name, side.config.columns[name], join) for name in declared}
    join = join.changed(**dict(options), columns=typed)

    sizes, zones = sample.cell_bytes, side.sampled_zones
    resolved.cell_bytes |= {added: sizes.get(name, 0) for added, name in join.added.items()}
    resolved.sampled_zones |= {
        added: zones[name] for added, name in join.added.items() if name in zones
    }
    for added, name in join.added.items() if config.infers_features else ():
        if added not in config.excluded_from_inference and name not in join.pairs.values():
            cells, column = sample.cells[name], typed[name].under(join)
            verdicts = ids.verdicts(sample.cells, {name: column}, {}, is_whole=sample.is_whole)
            is_id = verdicts.get(name, False)
            settings, reason = features.choose(name, cells, column, is_id=is_id, is_prose=False)
            if settings:
                chain = (parse_op(features.with_fill(settings, column)),)
                resolved.joined_features[added], resolved.reasons["features", added] = chain, reason
            else:
                resolved.reasons["columns", added] = f"left out: {reason}"
    grows = any(
        _is_ever_new(name, theirs, sample, typed, input_cells) for name, theirs in join.key.items()
    )
    return join.changed(serving=_serving(join, readers.expanded_bytes(options, files), grows=grows))


def _demands(join: Join, config: Config, sample: Sample) -> dict[str, Demands]:
    """Returns the demands on a side table's columns. The plan checks that their ops take them."""
    added = demands_of(config, [join.prefix + name for name in sample.cells])
    return {
        name: Demands(
            is_literal=demands.is_literal,
            is_matched=name in join.key.values(),
            is_key=demands.is_key or name in join.pairs.values(),
            is_prose=demands.is_prose or bool(demands.takes and "string" not in demands.takes),
        )
        for name, demands in zip(sample.cells, added.values(), strict=True)
    }


def _under_join(finding: Finding, join: Join, config: Config) -> Finding:
    """Moves the settings of a reader's finding from `input` to the join."""
    settings = {
        when: loading.parse_yaml(setting.strip("`"), when)["input"]
        for when, setting in finding.choices.items()
    }
    choices = {
        when: rendering.join_setting(
            config, join, Join.model_validate(join.model_dump(exclude_unset=True) | keys)
        )
        for when, keys in settings.items()
    }
    return dataclasses.replace(finding, choices=choices)


def _wanted(join: Join, config: Config, used: Sequence[str], sample: Sample) -> list[str]:
    """Returns the side table's columns that are to be read.

    An unused column is not read, so its name may be the same as any other column's.
    """
    for name in join.pairs.values():
        if name not in sample.cells:
            raise ConfigError(f"it has no column {name!r}. {suggest(name, sample.cells)}")
    takes_all = config.stores_unlisted_columns
    is_inherited = bool(config.transform_from)
    used_names = set(map(folded, used))
    return [
        name
        for name in sample.cells
        if name in join.pairs.values()
        or (not is_inherited and (takes_all or folded(join.prefix + name) in used_names))
    ]


def _without_files(name: str, column: Column, join: Join) -> Column:
    if not column.column_type.is_file:
        return column
    if join.columns.get(name, Column()).type:
        raise ConfigError(f"{name!r} holds images, which only the input's own files can name.")
    return Column(type="string")


def _is_ever_new(
    ours: str,
    theirs: str,
    sample: Sample,
    typed: Mapping[str, Column],
    input_cells: Mapping[str, pa.Array],
) -> bool:
    """Whether a key is a date or a row's own id, so that each day's requests bring new keys."""
    column, cells = typed[theirs], input_cells.get(ours, pa.nulls(0))
    if column.type == "int":
        numbers = strings.present(sample.cells[theirs], column).drop_null()
        if times.compact_format(theirs, numbers):
            return True
    is_unique = len(cells) >= ids.ENOUGH_ROWS and len(cells.unique()) == len(cells)
    return column.column_type.is_time or is_unique


def _serving(join: Join, size: int, *, grows: bool) -> str:
    if join.serving == "lookup" and size > MAX_LOOKUP_BYTES:
        raise ConfigError(
            f"`serving: lookup` puts the table into the model, and this one is over"
            f" {MAX_LOOKUP_BYTES // 2**20} MiB. Set `serving: given`."
        )
    return join.serving or (
        "given" if join.as_of or grows or size > USUAL_LOOKUP_BYTES else "lookup"
    )
