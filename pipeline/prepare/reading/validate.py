"""Parses cells, and tells the rows to keep from those to reject or filter out."""

import functools
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.filters import Filter
from pipeline.config.splits.base import PAST
from pipeline.errors import DataError
from pipeline.input import parsing
from pipeline.input.parsing import stacks
from pipeline.input.parsing.parsed import Parsed
from pipeline.input.readers.base import Cells, rejects_of
from pipeline.messages.findings import Finding
from pipeline.plan.prepare_plan import PreparePlan
from pipeline.rows import row_index
from transforms.analysis import analyzing
from transforms.columns import arrays
from transforms.columns.arrays import Ints, Mask
from transforms.columns.raw_column import RawColumn
from transforms.features import preparing, tags
from transforms.features.preparing import Tokenizers
from transforms.ops.interfaces import is_partial
from transforms.pretrained.chats.sandbox import OverLimit
from transforms.sql.evaluating import table_with_derived

_Fault = tuple[str, str, Mask]
"""A column, what is wrong with it, and in which rows."""


@dataclass(frozen=True)
class ValidRows:
    """The parsed values of the rows to keep, and what became of the other rows.

    Attributes:
        values: The columns of the file and of side tables, and the columns derived from them.
        read, parsed: All rows, before and after parsing.
        kept: Which of all rows are in `values`.
    """

    values: pa.Table
    lines: arrays.Ints
    rejects: pa.Table
    filtered: int
    unmatched: Counter[int]
    findings: list[Finding]
    read: pa.Table
    parsed: Mapping[str, Parsed]
    kept: Mask

    @functools.cached_property
    def cells(self) -> pa.Table:
        """The kept rows, as the file spells them."""
        return self.read if self.kept.all() else self.read.filter(self.kept)

    def nanoseconds(self, name: str) -> arrays.Ints | None:
        """Returns each time's nanoseconds past its microsecond, or None if a column has none."""
        nanoseconds = self.parsed[name].nanoseconds if name in self.parsed else None
        return None if nanoseconds is None else nanoseconds[self.kept]


def validate(cells: Cells, plan: PreparePlan, tokenizers: Tokenizers) -> ValidRows:
    """Parses cells, and decides for each row whether it is kept, rejected or filtered out.

    A row is rejected for its first fault. A row that a filter drops need not be storable, so it is
    not rejected for a missing label, for example.

    A row that is only scored, or is the past, needs no label. If the base output has read its file
    and rejected it for its label, it counts as filtered, so that histories stay what they were.
    """
    numbers = stacks.parse_numbers(cells.table, plan.spellings)
    parsed = {name: numbers.get(name) or parse_column(cells, name, plan) for name in plan.spellings}
    values = pa.table(
        {name: parsed_column.values for name, parsed_column in parsed.items()} | dict(cells.joined)
    )
    values = table_with_derived(values, [*plan.rule_columns, *plan.conditions])
    kept, rejects = np.ones(len(values), bool), [cells.rejects]
    is_stored = not plan.scores and cells.source.split != PAST

    def reject(column: str, reason: str, rows: Mask) -> None:
        rows = rows & kept
        if column in plan.training_columns and not is_stored:
            kept[rows] = not cells.source.was_read
        elif rows.any():
            rejects.append(rejects_of(cells.lines[rows], reason, _texts(cells, rows), column))
            kept[rows] = False

    used = {
        name: parsed_column for name, parsed_column in parsed.items() if name not in plan.use.unused
    }
    for name, parsed_column in used.items():
        for reason, rows in parsed_column.faults.items():
            reject(name, reason, rows)
    for rule in plan.filters:
        kept &= passes(rule, values, plan)
    for condition in plan.conditions:
        kept &= values[condition.name].to_numpy() == 1
    unmatched = Counter(
        {number: int((rows & kept).sum()) for number, rows in enumerate(cells.unmatched)}
    )
    for join, rows in zip((table.join for table in plan.side_tables), cells.unmatched, strict=True):
        if join.unmatched == "reject":
            reject(next(iter(join.key)), f"has no match in {join.name}", rows)
    is_ahead = plan.steps.lacks_labels(values) if plan.steps else np.zeros(len(values), bool)
    needed_ahead = plan.steps.needed_ahead if plan.steps else []
    for name, reason, rows in _unstorable(values, plan):
        reject(name, reason, rows if name in needed_ahead else rows & ~is_ahead)
    for feature in plan.tokenized:
        candidates = kept.copy()
        try:
            prepared = preparing.prepare(
                feature, values.filter(candidates), tokenizers[feature.name]
            )
        except OverLimit as error:
            raise DataError(f"{cells.source.path}: the chat template {error}.") from None
        for reason, rows in {**prepared.faults, **prepared.useless}.items():
            reject(feature.inputs[-1].name, reason, preparing.scattered(rows, candidates))
        positions = arrays.nullified(pa.array(candidates.cumsum() - 1), ~candidates)
        for name, column in preparing.columns_of(feature, prepared):
            values = values.append_column(
                name, column if candidates.all() else column.take(positions)
            )
    all_rejects = pa.concat_tables(rejects).sort_by("line")
    return ValidRows(
        values if kept.all() else values.filter(kept),
        cells.lines[kept],
        all_rejects,
        cells.count - len(all_rejects) - int(kept.sum()),
        unmatched,
        list(cells.findings),
        cells.table,
        parsed,
        kept,
    )


def parse_column(cells: Cells, name: str, plan: PreparePlan) -> Parsed:
    """Parses one column of the input's own files."""
    try:
        return parsing.parse(cells.table[name], plan.spellings[name])
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        if name in plan.use.unused:
            missing = parsing.parse(pa.nulls(len(cells.lines)), plan.spellings[name])
            return Parsed(missing.values, is_unreadable=True)
        first_file, *later_files = np.unique(row_index.file_of(cells.lines)).tolist() or [0]
        where = cells.source.origin_files[first_file].path + ", or a file after it" * bool(
            later_files
        )
        raise DataError(
            f"{where}: column {name!r} holds {cells.table[name].type}, which cannot be read as"
            f" {plan.columns[name].type.name}. {error}"
        ) from None


def _unstorable(values: pa.Table, plan: PreparePlan) -> Iterator[_Fault]:
    def cleaned(column: RawColumn) -> pa.Array:
        return column.cleaned(values[column.name])

    for column in (label.column for label in plan.labels):
        labels = cleaned(column)
        missing = column.is_missing(labels) | column.has_gaps(labels)
        yield column.name, "is the label, and is missing", missing
        if column.type.is_fractional:
            infinite = arrays.any_item(labels, lambda items: np.isinf(items.to_numpy()))
            yield column.name, "is the label, and is infinite", infinite
    for feature in plan.partial_labels:
        undefined = analyzing.outside_domain(feature, values)
        ops = " and ".join(node.op.op for node in feature.partial_nodes if is_partial(node.op))
        yield feature.columns[0].name, f"is the label, and {ops} is not defined for it", undefined
    for column, op in plan.refusing_ops:
        for reason, rows in op.refusals(cleaned(column), column):
            yield column.name, reason, rows
    for column, words in plan.tagged:
        yield (
            column.name,
            tags.MISCOUNTED,
            tags.are_miscounted(values[column.name], values[words.name]),
        )
    for column, reason in plan.required:
        yield column.name, reason, column.has_gaps(cleaned(column))


def _texts(cells: Cells, rows: Mask) -> pa.Array:
    """Returns rejected rows as the file has them, or as JSON if the format has no text."""
    if cells.records is not None:
        return cells.records[: len(rows)].filter(rows)
    return pa.array([json.dumps(row, default=str) for row in cells.table.filter(rows).to_pylist()])


def passes(rule: Filter, table: pa.Table, plan: PreparePlan) -> Mask:
    """Tells which rows of parsed values meet a filter."""
    column = plan.columns[rule.column]
    values = column.cleaned(table[rule.column])
    meets = np.ones(len(values), bool)
    for bound, within in (rule.min, pc.greater_equal), (rule.max, pc.less_equal):
        if bound is not None:
            meets &= arrays.mask(within(values, plan.values(rule.column, [bound])[0]))
    for listed, wanted in (rule.one_of, True), (rule.none_of, False):
        if listed is not None:
            meets &= arrays.mask(pc.is_in(values, plan.values(rule.column, listed))) == wanted
    meets = np.where(column.is_missing(values), not rule.required, meets)
    if rule.measures_text:
        lengths = _lengths(values, rule.unit)
        meets &= lengths >= (rule.min_length or 0)
        meets &= rule.max_length is None or lengths <= rule.max_length
    if rule.to and rule.max_ratio:
        other_lengths = _lengths(plan.columns[rule.to].cleaned(table[rule.to]), rule.unit)
        meets &= np.maximum(lengths, other_lengths) <= rule.max_ratio * np.minimum(
            lengths, other_lengths
        )
    return meets


def _lengths(texts: pa.StringArray, unit: str) -> Ints:
    if unit == "chars":
        return pc.utf8_length(texts).to_numpy()
    words = pc.list_value_length(pc.ascii_split_whitespace(texts)).to_numpy()
    return np.where(arrays.lengths_of(texts) > 0, words, 0)
