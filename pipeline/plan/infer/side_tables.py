"""Fills in what the joins and histories leave out, from a sample of each side table."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from pipeline.config.join import Join
from pipeline.config.model import Config
from pipeline.config.tables import Table
from pipeline.config.uses import Role
from pipeline.errors import ConfigError
from pipeline.input import readers
from pipeline.input.parsing import strings
from pipeline.plan.infer import features, ids, times
from pipeline.plan.infer.demands import Demands, demands_of
from pipeline.plan.infer.resolved import Resolved
from pipeline.plan.infer.sample import Sample
from pipeline.plan.infer.sampled_table import SampledTable
from pipeline.rows.column_names import folded
from transforms.columns.spelling import Column
from transforms.ops import parse_op

USUAL_LOOKUP_BYTES, MAX_LOOKUP_BYTES = 64 * 2**20, 256 * 2**20
"""A table up to the usual size is looked up by default. Above the maximum, it might not fit in a
SavedModel."""


def resolve(resolved: Resolved, output: str | None, input_cells: Mapping[str, pa.Array]) -> None:
    """Gives each side table its reader's options, and the types of the columns that are used."""
    joins = []
    for join in resolved.config.join:
        try:
            joins.append(_resolved(join, resolved, output, input_cells))
        except ConfigError as error:
            raise ConfigError(f"join ({join.name}): {error}") from None
    resolved.config = resolved.config.changed(join=tuple(joins))
    files = {}  # Two tables may turn out to be the same.
    for table in resolved.config.history_tables:
        try:
            typed = _of_histories(table, resolved, output, input_cells)
        except ConfigError as error:
            raise ConfigError(f"history ({table.name}): {error}") from None
        resolved.config = resolved.config.with_table(table, typed)
        files[typed.model_dump_json()] = resolved.side_sources.pop()
    resolved.side_sources += (
        files[table.model_dump_json()] for table in resolved.config.history_tables
    )


def _of_histories(
    table: Table, resolved: Resolved, output: str | None, input_cells: Mapping[str, pa.Array]
) -> Table:
    histories = [
        history
        for history in resolved.config.history.values()
        if history.table and history.table.model_dump() == table.model_dump()
    ]
    keys = [pair for history in histories for pair in history.key.items()]
    demands = {history.of: Demands() for history in histories if history.of}
    demands |= {name: Demands(is_key=True) for one in histories for name in one.time.values()}
    demands |= {name: Demands(is_key=True, is_matched=True) for _, name in keys}
    sampled = SampledTable(table, list(demands), resolved, output)
    sampled.check_has(demands)
    all_demands = dict.fromkeys(sampled.sample.cells, Demands()) | demands
    return sampled.typed(list(demands), all_demands, keys, input_cells)


def _resolved(
    join: Join, resolved: Resolved, output: str | None, input_cells: Mapping[str, pa.Array]
) -> Join:
    config = resolved.config
    used = [*config.columns_for(Role.USED | Role.SPLIT_KEY), *config.drop]
    named = [name.removeprefix(join.prefix) for name in used if name.startswith(join.prefix)]
    sampled = SampledTable(join, [*join.pairs.values(), *named], resolved, output)
    sample = sampled.sample
    sampled.check_has(join.pairs.values())
    wanted, demands = _wanted(join, config, used, sample), _demands(join, config, sample)
    join = sampled.typed(wanted, demands, join.key.items(), input_cells)
    typed, sizes, zones = join.columns, sample.cell_bytes, sampled.zones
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
    return join.changed(
        serving=_serving(join, readers.expanded_bytes(join, sampled.files), grows=grows)
    )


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


def _wanted(join: Join, config: Config, used: Sequence[str], sample: Sample) -> list[str]:
    """Returns the side table's columns that are to be read.

    An unused column is not read, so its name may be the same as any other column's.
    """
    takes_all = config.stores_unlisted_columns
    is_inherited = bool(config.transform_from)
    used_names = set(map(folded, used))
    return [
        name
        for name in sample.cells
        if name in join.pairs.values()
        or (not is_inherited and (takes_all or folded(join.prefix + name) in used_names))
    ]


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
