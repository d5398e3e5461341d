"""Writes the guesses into the config, with the warnings and reasons that a user should see."""

import re
from collections.abc import Callable, Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.labels import Label
from pipeline.config.model import Config
from pipeline.config.uses import Role
from pipeline.errors import ConfigError
from pipeline.input.readers.base import Reader
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.plan import expressions
from pipeline.plan.infer import categories, columns, features
from pipeline.plan.infer.guess import Guess, Remark
from pipeline.plan.infer.resolved import Resolved
from pipeline.plan.infer.sample import Sample
from transforms.columns import arrays
from transforms.columns.spelling import Column
from transforms.ops import parse_op
from transforms.ops.base import Op
from transforms.options import suggest


def type_columns(
    resolved: Resolved,
    guesses: Mapping[str, Guess],
    sample: Sample,
    reader: Reader,
    setting_for: Callable[[str, Column], str] = advice.for_spelling,
) -> None:
    """Gives each column its spelling. An unused column never causes an error or a finding.

    Args:
        setting_for: Returns the setting that gives a column a spelling, for a stop's choices.
    """
    config = resolved.config
    unseen = {name: column for name, column in config.columns.items() if name not in sample.cells}
    if config.needs_all_columns:  # The job finds an optional column, if any file has it.
        unseen = {
            name: column for name, column in unseen.items() if column.type or not column.optional
        }
    for name, column in unseen.items():
        if not (column.type and (reader.sparse or column.optional)):
            raise ConfigError(f"columns: unknown column {name!r}. {suggest(name, sample.cells)}")
    known = [*sample.cells, *config.columns, *config.added_columns]
    for name in sorted(set(config.drop).difference(known)):
        raise ConfigError(f"drop: unknown column {name!r}. {suggest(name, known)}")
    used = set(config.columns_for(Role.USED))
    stores_all = config.stores_unlisted_columns
    named = {*used, *config.columns, *(config.split.key or ())}
    in_every_file = sample.cells if reader.sparse else sample.in_all_files - sample.incidental
    reads_all = config.needs_all_columns or config.places_by_example
    spellings: dict[str, Column] = {}
    for name, guess in guesses.items():
        if guess.is_unreadable:
            _pass_over(resolved, name, sample, is_named=name in named)
        elif name in named or name in in_every_file or reads_all:
            spellings[name] = guess.column
            is_stored = name in used or (stores_all and name not in config.drop)
            if is_stored:
                resolved.findings += (
                    _finding(name, remark, setting_for) for remark in guess.remarks
                )
                _remark_on_markers(resolved, name, guess.column, sample.cells[name])
            if guess.zones:
                resolved.sampled_zones[name] = guess.zones
            is_only_hashed = not (
                name in named or name in in_every_file or config.needs_all_columns
            )
            if name not in sample.in_all_files and (name in sample.incidental or is_only_hashed):
                spellings[name] = guess.column.changed(optional=True)
            elif not (reader.sparse or name in sample.in_first_file or guess.column.optional):
                spellings[name] = guess.column.changed(optional=True)
                if is_stored:
                    _notice_new_column(resolved, name)
    resolved.config = config.changed(columns=spellings | unseen)


def number_two_classes(resolved: Resolved, guesses: Mapping[str, Guess]) -> None:
    """Gives `classes` to each label that has two whole numbers, such as -1 and 1."""
    config = resolved.config
    if not config.label or config.shape_key or config.transform_from:
        return

    def numbered(label: Label) -> Label:
        guess = guesses.get(label.column)
        is_counted = (
            guess and guess.column.type == "int" and label.column not in config.declared_features
        )
        if not (guess and is_counted and (classes := categories.two_classes(guess.counts or {}))):
            return label
        predicate = f"is the label, and has {classes[0]} stored as 0 and {classes[1]} as 1."
        resolved.notice("two_classes", label.column, f"{predicate} With `type: int` they stay.")
        return label.changed(classes=classes)

    labels = tuple(map(numbered, config.labels))
    resolved.config = config.changed(label=labels if config.targets.is_list else labels[0])


def choose_features(
    resolved: Resolved, sample: Sample, ids: Collection[str], reader: Reader
) -> None:
    """Gives each column an op, or a reason why it has none."""
    config = resolved.config
    excluded = config.excluded_from_inference
    shared_values = config.shape.context_columns[len(config.shape.key_columns) :]
    keys = set(config.columns_for(Role.KEY))
    with_fields = {name for name in _parents(sample) if _holds_lists(sample.cells[name])}
    chains: dict[str, tuple[Op, ...]] = {}
    for name in filter(config.columns.__contains__, sample.cells):
        if name in config.shape.record_key and name not in (*excluded, *shared_values):
            chains[name] = (parse_op("keep"),)
            resolved.reasons["features", name] = "names the group"
        elif name in with_fields and name not in excluded:
            resolved.reasons["columns", name] = "left out: each of its fields is a list"
        elif name not in excluded and name not in reader.notes:
            cells, column = sample.cells[name], config.columns[name].under(config.input)
            settings, reason = features.choose(
                name,
                cells,
                column,
                is_id=name in ids,
                is_prose=reader.is_prose,
                is_key=name in keys or name in sample.categorical,
            )
            if settings:
                chains[name], resolved.reasons["features", name] = (parse_op(settings),), reason
            else:
                resolved.reasons["columns", name] = f"left out: {reason}"
    derived = derived_features(config)
    for name in derived.keys() & config.history.keys():
        history = config.history[name]
        source_chain = chains.get(history.own_source or "", ())
        if not history.aggregate and [op.op for op in source_chain] == ["vocabulary"]:
            derived[name] = source_chain
    resolved.reasons |= {("features", name): "derived" for name in derived}
    sources = config.label_sources - {*config.targets.labels, *config.declared_features}
    resolved.reasons |= {
        ("columns", name): "left out: a label is derived from it" for name in sorted(sources)
    }
    add_features(resolved, chains | resolved.joined_features | derived)
    if not resolved.config.features:
        left_out = "; ".join(f"{name!r} {reason}" for (_, name), reason in resolved.reasons.items())
        if not config.label:
            raise ConfigError(f"No column makes a feature ({left_out[:300]}). List `features`.")
        message = f"Only the label is stored ({left_out[:300]}). List `features`."
        resolved.findings.append(Finding("left_out", message))


def add_features(resolved: Resolved, chains: Mapping[str, tuple[Op, ...]]) -> None:
    """Puts inferred features into the config."""
    resolved.config = resolved.config.with_inferred(chains)
    resolved.inferred_features = frozenset(chains)


def with_ignored(config: Config, names: Collection[str]) -> Config:
    """Fills in `split.ignore` with `names`, except columns that order, join or split rows.

    Labels, their sources and the weight are never ignored either.
    """
    if config.split.ignore is not None or config.shape_key or config.transform_from:
        return config
    placing = config.lineage(config.columns_for(Role.KEY | Role.TIME | Role.SPLIT_COLUMN))
    excluded = placing | {*config.targets.names, *config.label_sources}
    ignored = tuple(name for name in config.columns if name in names and name not in excluded)
    return config.changed(split=config.split.changed(ignore=ignored or None))


def derived_features(config: Config) -> dict[str, tuple[Op, ...]]:
    """Gives each history and derived column an op by its type, since it has no sample.

    A column gets no op if it reads the sources of a label, or is itself a derived label.
    """
    labels, excluded = set(config.targets.labels), config.excluded_from_inference
    sources = set() if config.shape.serves_label_column else config.label_sources - labels
    names = [
        name
        for name in [*config.history, *config.derive]
        if name not in excluded and config.lineage([name]).isdisjoint(sources)
    ]
    derived = expressions.all_columns(config) if names else {}
    return {
        name: (
            parse_op(
                "keep"
                if name in config.shape.record_key
                else features.for_derived(derived[name], is_sql=name in config.derive)
            ),
        )
        for name in names
    }


def _pass_over(resolved: Resolved, name: str, sample: Sample, *, is_named: bool) -> None:
    fault = f"holds {sample.cells[name].type}, which cannot be stored"
    if is_named:
        raise ConfigError(f"Column {name!r} {fault}. Leave it out of the config.")
    resolved.reasons["columns", name] = f"left out: it {fault}"
    is_wanted = resolved.config.needs_all_columns and name not in resolved.config.drop
    if is_wanted and name not in _parents(sample):
        resolved.notice("left_out", name, f"{fault}, and is left out.")


def _parents(sample: Sample) -> set[str]:
    """Returns the columns such as `items` beside which there is one such as `items.sku`."""
    prefixes = (name[: dot.start()] for name in sample.cells for dot in re.finditer(r"\.", name))
    return set(prefixes).intersection(sample.cells)


def _holds_lists(cells: pa.Array) -> bool:
    if pa.types.is_string(cells.type):
        return bool(pc.any(pc.starts_with(cells, "[{")).as_py())
    return arrays.is_list(cells.type) and pa.types.is_struct(cells.type.value_type)


def _finding(name: str, remark: Remark, setting_for: Callable[[str, Column], str]) -> Finding:
    choices = {when: setting_for(name, column) for when, column in remark.readings.items()}
    if remark.rejected_share:
        limit = min(round(2 * remark.rejected_share + 0.01, 2), 1)
        choices["To reject those rows"] = advice.setting("input", {"max_rejected": limit})
    message, is_passable = f"Column {name!r} {remark.predicate}", not remark.rejected_share
    return Finding(remark.code, message, choices, (name,), is_passable=is_passable)


def _remark_on_markers(resolved: Resolved, name: str, column: Column, cells: pa.Array) -> None:
    config = resolved.config
    if column.missing != config.columns.get(name, Column()).missing and column.missing:
        resolved.notice("dash_missing", name, "has dashes, which are read as missing numbers.")
    is_text = column.column_type.is_text and not (column.row_shape or column.verbatim)
    if is_text and column.under(config.input).missing is None:
        if markers := columns.markers_in(cells):
            resolved.reasons["columns", name] = (
                f"has {', '.join(markers)}, which count as values unless `missing` lists them"
            )


def _notice_new_column(resolved: Resolved, name: str) -> None:
    resolved.notice(
        "new_column",
        name,
        "is not in the first file, and counts as missing wherever a file lacks it. If that is"
        f" meant, set {advice.for_column(name, optional=True)}.",
    )
