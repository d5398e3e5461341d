"""Guesses each column's type from a sample."""

import collections
import dataclasses
from collections.abc import Collection, Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.model import Config
from pipeline.input import parsing
from pipeline.input.parsing import strings, units
from pipeline.input.parsing.strings import share
from pipeline.input.readers.base import Reader
from pipeline.plan.infer import categories, doubts, features, lists, numbers, times, yes_no
from pipeline.plan.infer.demands import Demands, demands_of
from pipeline.plan.infer.guess import Guess, Remark, as_text, tolerable, typed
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
        counts: The rows of each value in all of train, if an earlier attempt has counted them.
        has_true_shares: Whether odd cells are as common here as in all rows.
    """

    name: str
    column: Column
    values: pa.StringArray
    items: pa.Array
    stated: pa.DataType | None
    is_list: bool
    demands: Demands
    counts: categories.Counts | None
    has_true_shares: bool


def guess_all(
    sample: Sample,
    config: Config,
    reader: Reader,
    demands: Mapping[str, Demands] | None = None,
) -> dict[str, Guess]:
    """Returns a guess for each column of the sample. The config's own settings are kept.

    Args:
        demands: The demands on each column, unless they are those of the config.
    """
    demands = demands or demands_of(config, sample.cells)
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
        stated = items.type if reader.typed and name not in sample.untyped else None
        is_list, counts = bool(guesses[name].column.row_shape), sample.counts.get(name)
        has_true_shares = sample.is_whole or name in sample.weighted
        sampled_columns.append(
            _SampledColumn(
                name,
                spelling.item,
                values,
                items,
                stated,
                is_list,
                demands[name],
                counts,
                has_true_shares,
            )
        )

    marks = collections.Counter(numbers.certain_decimal(own.values) for own in sampled_columns)
    del marks[None]
    decimal = min(marks, key=str) if len(marks) == 1 and not reader.writes_numbers else None
    for sampled in sampled_columns:
        if sampled.column.type:
            guess = _completed(sampled, decimal)
        else:
            guess = _inferred(sampled, decimal, reader)
            if not guess.remarks or guess.has("date_formats"):
                guess = guess.remarking(*_doubts(sampled, guess.column, marks, reader))
        if guess.column.column_type.is_time:
            guess = _with_zone(guess, sampled)
            guess = guess.remarking(*doubts.of_century(sampled.values, guess.column))
        guesses[sampled.name] = _as_settings(guess, sampled, guesses[sampled.name].column, config)
    return guesses


def is_open(column: Column) -> bool:
    """Whether the config leaves the column's type, time format, century or zone to be inferred."""
    may_have_offsets = not column.zone and "%z" in (column.format or "")
    is_open_time = column.column_type.is_time and (
        not column.format or may_have_offsets or column.lacks_century
    )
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


def _as_whole_numbers(sampled: _SampledColumn, decimal: str | None) -> Guess | None:
    """Returns an int guess for a key whose cells look like floats but are all whole, or None.

    A table with missing values is often saved with its ids as `1.0`.
    """
    guess = _guess(sampled, decimal)
    if not guess.column.column_type.is_fractional:
        return None
    whole = guess.column.changed(type="int")
    return None if parsing.parse(sampled.values, whole).faulty.any() else Guess(whole)


def _inferred(sampled: _SampledColumn, decimal: str | None, reader: Reader) -> Guess:
    """Guesses a column that has no declared type."""
    demands = sampled.demands
    if demands.is_matched and (whole := _as_whole_numbers(sampled, decimal)):
        return whole
    if reader.is_exact and sampled.stated == pa.float64() and not demands.is_computed_with:
        return Guess(typed(sampled.column, "float64"))
    guess = _guess(sampled, decimal)
    if demands.is_ordered and guess.column.type == "string" and sampled.stated is None:
        guess = numbers.despite_zeros(sampled.values, sampled.column) or guess
    if demands.is_literal and guess.has("unit_in_cells", "numbers_in_text", "unknown_date_format"):
        guess = Guess(typed(guess.column, "string"))
    if guess.has("numbers_in_text") and yes_no.answers_in(sampled.values):
        guess = Guess(guess.column)
    if guess.column.type == "int" and (pattern := _compact_format(sampled)):
        remark = Remark("compact_dates", "is read as dates. With `type: int` it stays numbers.")
        guess = Guess(typed(sampled.column, "timestamp", format=pattern), (remark,))
    guess = _within(demands.takes, guess, sampled)
    if sampled.is_list or demands.is_literal or guess.remarks:
        return guess
    return _with_one_spelling(guess.column, sampled, is_prose=reader.is_prose)


def _doubts(
    sampled: _SampledColumn, column: Column, marks: Mapping[str | None, int], reader: Reader
) -> Iterator[Remark]:
    """Yields the stops on an inferred column.

    Args:
        marks: How many columns leave no doubt that a mark is decimal.
    """
    name, values, kind = sampled.name, sampled.values, column.column_type
    if kind.is_number and len(values):
        yield from doubts.of_serial_dates(name, values, column)
    is_digits = column.type in ("int", "string") and not sampled.is_list
    if is_digits and sampled.demands.may_be_reread and not sampled.demands.takes:
        yield from doubts.of_date_digits(name, values, column)
    if sampled.stated is not None or sampled.is_list or kind.is_text or kind.is_file:
        return
    if kind.is_number:
        is_written = reader.writes_numbers or reader.sparse
        is_point_certain = bool(column.decimal or column.thousands or is_written) or (
            list(marks) == ["."]
        )
        yield from doubts.of_numbers(name, values, column, is_point_certain=is_point_certain)
        others_with_comma = marks.get(",", 0) - (numbers.certain_decimal(values) == ",")
        if not (others_with_comma or sampled.column.decimal):
            yield from doubts.of_commas(values, column, is_label=sampled.demands.is_label)
    if sampled.has_true_shares:  # Otherwise the job counts the odd cells, and infers again.
        yield from doubts.of_faults(values, column, len(sampled.items), reader.options.max_rejected)


def _compact_format(sampled: _SampledColumn) -> str | None:
    demands, takes = sampled.demands, sampled.demands.takes
    is_free = demands.may_be_reread and not demands.is_label
    may_be_time = "timestamp" in takes and "int" not in takes if takes else is_free
    return times.compact_format(sampled.name, sampled.values) if may_be_time else None


def _completed(sampled: _SampledColumn, decimal: str | None) -> Guess:
    """Finds the format or the unit of a column whose type is declared."""
    column = sampled.column
    if any(column.formats):
        return Guess(column)
    if column.column_type.is_time:
        guess = times.guess(sampled.values, column)
        if not guess and (pattern := times.compact_format("date", sampled.values)):
            guess = Guess(column.changed(format=pattern))
    else:
        guess = numbers.with_unit(sampled.values, column, decimal)
    if not guess or guess.column.type == "string":
        return Guess(column)
    return guess.of_type(str(column.type))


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
        guess = numbers.guess(values, column, decimal)
    elif sampled.stated is not None:
        guess = times.guess(values, column)
    elif _are_bools(values):
        guess = Guess(typed(column, "bool"))
    else:
        guess = times.guess(values, column) or numbers.guess(values, column, decimal)
    if guess and guess.column.type == "int" and (unit := times.epoch_format(name, values)):
        return Guess(typed(column, "timestamp", format=unit))
    return guess or Guess(as_text(column))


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


def _within(takes: Collection[str] | None, guess: Guess, sampled: _SampledColumn) -> Guess:
    """Changes a guess to a type that the column's ops take, if the cells allow it.

    Otherwise the guess is kept, and the plan reports the mismatch.
    """
    if not takes:
        return guess
    # A string keeps the marks and the format of its cells, by which they are split as before.
    if "string" in takes and "float" not in takes:
        is_taken = guess.column.type in takes and not (guess.column.unit or guess.remarks)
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
    if guess.column.type == "string" and "float" in takes:
        if share(sampled.values, r"^[-+]?[\d.]+$"):
            return guess.of_type("float")
    return guess


def _with_one_spelling(column: Column, sampled: _SampledColumn, *, is_prose: bool) -> Guess:
    """Reads `Yes` as `yes`, `BASIC` as `basic`, and an id written `1.0` as `1`."""
    demands = sampled.demands

    def counts() -> categories.Counts:
        return sampled.counts or categories.counts_of(parsing.parse(sampled.items, column).values)

    if column.column_type.is_text and not column.replace:
        if answers := yes_no.answers_in(sampled.values):
            replace = {spelt: answer for spelt, answer in answers.items() if spelt != answer}
            return categories.with_one_spelling(column, replace)
        if demands.may_be_reread and not (is_prose or column.verbatim):
            counted = counts()
            guess = categories.guess(column, counted) if demands.is_stored else Guess(column)
            return dataclasses.replace(guess, counts=counted)
    if column.type == "int" and demands.is_label and not demands.takes:
        return Guess(column, counts=counts())
    if column.type == "float" and not demands.is_declared and features.is_code(sampled.name):
        whole = typed(column, "int")
        faults = (
            parsing.parse(sampled.values, candidate).faulty.sum() for candidate in (column, whole)
        )
        if len(set(faults)) == 1 and len(sampled.values):
            return Guess(whole)
    return Guess(column)


def _as_settings(guess: Guess, sampled: _SampledColumn, given: Column, config: Config) -> Guess:
    """Turns a guess at a column's items, and each other reading, into the column's own settings.

    A reading that the column's ops do not take is dropped.
    """
    takes = sampled.demands.takes or TYPES

    def own(column: Column) -> Column:
        inherited = {
            key: getattr(given, key)
            for key in Conventions.model_fields
            if getattr(column, key) == getattr(config.input, key)
        }
        separator = column.separator or given.separator
        return column.changed(**inherited, separator=separator, shape=given.shape)

    def with_own_readings(remark: Remark) -> Remark:
        readings = remark.readings.items()
        taken = {when: own(column) for when, column in readings if column.type in takes}
        return dataclasses.replace(remark, readings=taken)

    remarks = tuple(map(with_own_readings, guess.remarks))
    return dataclasses.replace(guess, column=own(guess.column), remarks=remarks)
