"""Guesses each column's type from a sample."""

import dataclasses
import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.model import Config
from pipeline.config.uses import Role
from pipeline.input import parsing
from pipeline.input.parsing import strings, units
from pipeline.input.parsing.strings import share
from pipeline.input.readers.base import Reader
from pipeline.plan.infer import doubts, features, lists, numbers, times, yes_no
from pipeline.plan.infer.guess import Guess, tolerable, typed
from pipeline.plan.infer.sample import Sample
from transforms.columns import TYPES, arrays
from transforms.columns.spelling import MISSING_MARKERS, Column, Conventions
from transforms.columns.zones import UTC

_PROBED_CELLS = 100


@dataclasses.dataclass(frozen=True)
class _SampledColumn:
    """What is known of a column before its type is.

    Attributes:
        column: The column's settings, with the input's conventions. For a list, they describe its
            items.
        values: The cells, or the items, that are not missing.
        items: The cells, or the items, as the file has them.
        stated: The Arrow type that the file gives the items, if its format has types.
    """

    name: str
    column: Column
    values: pa.StringArray
    items: pa.Array
    stated: pa.DataType | None


def guess_all(
    sample: Sample, config: Config, reader: Reader, keys: Collection[str] = ()
) -> dict[str, Guess]:
    """Returns a guess for each column of the sample. The config's own settings are kept.

    Args:
        keys: Columns by which rows are matched, in addition to the config's keys.
    """
    keys = {*keys, *config.columns_for(Role.KEY)}
    guesses = {name: Guess(config.columns.get(name, Column())) for name in sample.cells}
    sampled_columns: list[_SampledColumn] = []
    for name, cells in sample.weighted_cells.items():
        column = guesses[name].column
        if not (is_open(column) or _lacks_unit(column, cells)):
            if column.column_type.is_text and _has_other_bytes_than_text(cells):
                guesses[name] = Guess(column, is_unreadable=True)
            continue
        if not (column.type or column.row_shape) and (printed := lists.printed_shape(cells)):
            column = column.changed(separator=" ", shape=printed)
        spelling = column.under(config.input)
        items, shape = lists.items_and_shape(cells, spelling, wraps_scalars=reader.wraps_scalars)
        guesses[name] = Guess(column.changed(shape=shape) if shape else column)
        try:
            values = strings.present(items, spelling).drop_null()
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            guesses[name] = Guess(column, is_unreadable=True)
            continue
        is_typed = reader.typed and name not in sample.untyped
        sampled_columns.append(
            _SampledColumn(name, spelling.item, values, items, items.type if is_typed else None)
        )

    marks = {numbers.certain_decimal(sampled.values) for sampled in sampled_columns} - {None}
    decimal = marks.pop() if len(marks) == 1 and not reader.writes_numbers else None
    allowed, literal = _allowed_types(config), _literal_columns(config, sample.cells)
    computed_with = {name for name, takes in allowed.items() if takes != set(TYPES)}
    ordered = set(config.columns_for(Role.BOUNDED | Role.RECORD_ORDER | Role.TIME))
    declared = _declared_columns(config, sample.cells)
    for sampled in sampled_columns:
        takes = allowed.get(sampled.name)
        if sampled.column.type:
            guess = _completed(sampled, decimal)
        elif sampled.name in keys and (whole := _as_whole_numbers(sampled, decimal)):
            guess = whole
        elif (
            reader.is_exact and sampled.stated == pa.float64() and sampled.name not in computed_with
        ):
            guess = Guess(typed(sampled.column, "float64"))
        else:
            guess = _guess(sampled, decimal)
            if sampled.name in ordered and guess.column.type == "string" and sampled.stated is None:
                guess = numbers.despite_zeros(sampled.name, sampled.values, sampled.column) or guess
            guess = _within(takes, guess, sampled)
            if not (guesses[sampled.name].column.row_shape or sampled.name in literal):
                guess = _with_one_spelling(guess, sampled, is_declared=sampled.name in declared)
        guess = _with_zone(guess, sampled) if guess.column.column_type.is_time else guess
        is_from_text = sampled.stated is None and not sampled.column.type
        if is_from_text and guess.column.column_type.is_number:
            has_marks = bool(guess.column.decimal or guess.column.thousands)
            is_point_certain = has_marks or decimal == "." or reader.writes_numbers or reader.sparse
            stops = doubts.of_numbers(
                sampled.name, sampled.values, is_point_certain=is_point_certain
            )
            guess = dataclasses.replace(guess, stops=tuple(stops))
        guesses[sampled.name] = _without_shared(guess, guesses[sampled.name].column, config.input)
    return guesses


def is_open(column: Column) -> bool:
    """Whether the config leaves the column's type, time format or zone to be inferred."""
    may_have_offsets = not column.zone and "%z" in (column.format or "")
    is_open_time = column.column_type.is_time and (not column.format or may_have_offsets)
    return column.type is None or is_open_time


def markers_in(cells: pa.Array) -> tuple[str, ...]:
    """Returns the usual spellings of a missing value that a string column holds."""
    distinct = strings.trimmed(arrays.items_of(cells).unique())
    usual = pc.is_in(pc.ascii_lower(distinct), pc.ascii_lower(pa.array(MISSING_MARKERS[1:])))
    return tuple(sorted(set(distinct.filter(usual).to_pylist())))


def _has_other_bytes_than_text(cells: pa.Array) -> bool:
    items = arrays.items_of(cells)
    try:
        if items.type in (pa.binary(), pa.large_binary()):
            items.cast(pa.string())
    except pa.ArrowInvalid:
        return True
    return False


def _lacks_unit(column: Column, cells: pa.Array) -> bool:
    """Whether cells that are declared to be numbers show a currency or a percent sign."""
    if not column.column_type.is_number or column.unit or not pa.types.is_string(cells.type):
        return False
    return share(cells[:_PROBED_CELLS], r"\p{Sc}|%") > 0


def _allowed_types(config: Config) -> dict[str, set[str]]:
    """Returns the types allowed for each column that an op, a length filter or `classes` reads."""
    allowed: dict[str, set[str]] = {}
    chains = config.declared_features
    for feature, sources in config.feature_sources.items():
        takes = set(chains[feature][0].takes)
        for name in sources:
            allowed[name] = allowed.get(name, takes) & takes
    allowed |= {name: {"string"} for name in config.columns_for(Role.MEASURED)}
    for label in config.labels:
        if label.classes and not all(re.fullmatch(r"-?\d+", name) for name in label.classes):
            allowed[label.column] = {"string"}
    return allowed


def _as_whole_numbers(sampled: _SampledColumn, decimal: str | None) -> Guess | None:
    """Returns an int guess for a key whose cells look like floats but are all whole, or None.

    A table with missing values is often saved with its ids as `1.0`.
    """
    guess = _guess(sampled, decimal)
    if not guess.column.column_type.is_fractional:
        return None
    whole = guess.column.changed(type="int")
    return None if parsing.parse(sampled.values, whole).faulty.any() else Guess(whole)


def _declared_columns(config: Config, names: Collection[str]) -> set[str]:
    """Returns the columns whose features, if they have any, are the config's own choice."""
    if config.features:
        return config.excluded_from_inference if config.infers_features else set(names)
    return set(config.targets.names)


def _literal_columns(config: Config, names: Collection[str]) -> set[str]:
    """Returns the columns whose text the config, or the user's code, may refer to."""
    if config.preprocessing_fn:
        return set(names)
    classes = {label.column for label in config.labels if label.classes}
    return {*classes, *config.columns_for(Role.LISTED | Role.EXPRESSION)}


def _completed(sampled: _SampledColumn, decimal: str | None) -> Guess:
    """Finds the format or the unit of a column whose type is declared."""
    column = sampled.column
    if column.format:
        return Guess(column)
    if column.column_type.is_time:
        guess = times.guess(sampled.name, sampled.values, column)
    else:
        guess = numbers.with_unit(sampled.name, sampled.values, column, decimal)
    if not guess or not (guess.ambiguity or guess.column.type != "string"):
        return Guess(column)
    return Guess(guess.column.changed(type=column.type), ambiguity=guess.ambiguity)


def _with_zone(guess: Guess, sampled: _SampledColumn) -> Guess:
    """Records the UTC offset in the guess, if all the sampled times have the same offset."""
    if guess.column.zone or not len(sampled.values):
        return guess
    zones = parsing.parse(sampled.items, guess.column.item).zones
    only_zone = next(iter(zones - {"", UTC}), None) if len(zones) == 1 else None
    return dataclasses.replace(guess, column=guess.column.changed(zone=only_zone), zones=zones)


def _guess(sampled: _SampledColumn, decimal: str | None) -> Guess:
    name, values, column = sampled.name, sampled.values, sampled.column
    guess: Guess | None
    if sampled.stated is not None and (kind := _stated_type(sampled.stated)):
        guess = Guess(typed(column, kind))
    elif not len(values):
        guess = None
    elif column.unit:
        guess = numbers.guess(name, values, column, decimal)
    elif sampled.stated is not None:
        guess = times.guess(name, values, column)
    elif _are_bools(values):
        guess = Guess(typed(column, "bool"))
    else:
        guess = times.guess(name, values, column) or numbers.guess(name, values, column, decimal)
    if guess and guess.column.type == "int" and (unit := times.epoch_format(name, values)):
        return Guess(typed(column, "timestamp", format=unit))
    if guess and guess.column.column_type.is_number:
        warning = guess.warning or times.serial_date_warning(name, values)
        return dataclasses.replace(guess, warning=warning)
    return guess or Guess(_as_plain_string(column))


def _stated_type(stated: pa.DataType) -> str | None:
    tests = {
        pa.types.is_boolean: "bool",
        pa.types.is_integer: "int",
        pa.types.is_floating: "float",
        pa.types.is_decimal: "float",
        units.is_span: "float",
        pa.types.is_timestamp: "timestamp",
        pa.types.is_date: "timestamp",
    }
    return next((kind for test, kind in tests.items() if test(stated)), None)


def _are_bools(values: pa.StringArray) -> bool:
    non_bools = ~arrays.mask(pc.is_in(pc.ascii_lower(values), pa.array(["true", "false"])))
    return tolerable(int(non_bools.sum()), len(values))


def _as_plain_string(column: Column) -> Column:
    return typed(column, "string", format=None, decimal=None, thousands=None, unit=None)


def _within(takes: Collection[str] | None, guess: Guess, sampled: _SampledColumn) -> Guess:
    """Changes a guess to a type that the column's ops take, if the cells allow it.

    Otherwise the guess is kept, and the plan reports the mismatch.
    """
    if not takes:
        return guess
    # A string keeps the marks and the format of its cells, by which they are split as before.
    if "string" in takes and "float" not in takes:
        is_taken = guess.column.type in takes and not guess.column.unit
        return Guess(guess.column if is_taken else typed(guess.column, "string"))
    if guess.column.type in takes:
        return guess
    file_types = [name for name, kind in TYPES.items() if kind.is_file and name in takes]
    if "string" in takes:
        return Guess(typed(guess.column, "string"))
    if file_types:
        return Guess(Column(type=file_types[0]))
    if not len(sampled.values):
        return Guess(typed(guess.column, "float" if "float" in takes else "timestamp"))
    if guess.column.type == "int" and "timestamp" in takes:
        epoch_format = (
            "epoch" if sampled.stated is not None else times.epoch_format("time", sampled.values)
        )
        return Guess(typed(guess.column, "timestamp", format=epoch_format))
    if guess.column.type == "string" and "float" in takes and not guess.ambiguity:
        if share(sampled.values, r"^[-+]?[\d.]+$"):
            return Guess(typed(guess.column, "float"))
    return guess


def _with_one_spelling(guess: Guess, sampled: _SampledColumn, *, is_declared: bool) -> Guess:
    """Reads `Yes` and `yes` as one answer, and an id written `1.0` as `1`."""
    column = guess.column
    if column.column_type.is_text and not column.replace:
        answers = yes_no.answers_in(sampled.values)
        replace = {spelling: answer for spelling, answer in answers.items() if spelling != answer}
        return Guess(column.changed(replace=replace)) if replace else guess
    if column.type == "float" and not is_declared and features.is_code(sampled.name):
        whole = typed(column, "int")
        faults = (
            parsing.parse(sampled.values, candidate).faulty.sum() for candidate in (column, whole)
        )
        if len(set(faults)) == 1 and len(sampled.values):
            return Guess(whole)
    return guess


def _without_shared(guess: Guess, given: Column, shared: Conventions) -> Guess:
    inherited = {
        key: getattr(given, key)
        for key in Conventions.model_fields
        if getattr(guess.column, key) == getattr(shared, key)
    }
    inherited |= {"separator": given.separator, "shape": given.shape}
    return dataclasses.replace(guess, column=guess.column.changed(**inherited))
