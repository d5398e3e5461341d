"""Computes derived columns: in the graph, and with the same ops on a table of raw rows."""

from collections.abc import Collection, Iterable, Mapping

import pyarrow as pa

from transforms.columns import arrays, tensors
from transforms.columns.raw_column import RawColumn, inputs_for
from transforms.columns.zones import zone_named
from transforms.lazy import Tensor, tf
from transforms.sql.columns import from_raw, to_raw
from transforms.sql.expressions import Call, Chain, DerivedColumn, Expression, Literal, Previous
from transforms.sql.functions import FUNCTIONS
from transforms.sql.overloads import Fixed, Overload
from transforms.sql.values import DOUBLE, DTYPES, TIMESTAMP, VARCHAR, NeverNull, Times, Value


def with_derived(raw: Mapping[str, Tensor], columns: Iterable[RawColumn]) -> dict[str, Tensor]:
    """Returns the raw tensors, plus a tensor for each derived column that `raw` lacks."""
    batch = _Batch(raw)
    lacking = _lacking(columns, raw)
    derived = {
        column.name: to_raw(batch.result(column, as_written=column.verbatim), column)
        for column in lacking
    }
    return {**raw, **derived}


def table_with_derived(table: pa.Table, columns: Iterable[RawColumn]) -> pa.Table:
    """The same as `with_derived`, for parsed rows."""
    lacking = _lacking(columns, table.column_names)
    raw = with_derived(_tensors_for(lacking, table), lacking)
    for column in lacking:
        exact = tf.ragged.map_flat_values(column.type.exact, raw[column.name])
        table = table.append_column(column.name, tensors.to_arrow(exact))
    return table


def _lacking(columns: Iterable[RawColumn], present: Collection[str]) -> list[DerivedColumn]:
    derived = {column.name: column for column in columns if isinstance(column, DerivedColumn)}
    return [column for name, column in derived.items() if name not in present]


def _tensors_for(columns: Iterable[RawColumn], table: pa.Table) -> dict[str, Tensor]:
    def tensor(column: RawColumn) -> Tensor:
        values = arrays.flat(table[column.name])
        is_plain_text = values.type == pa.string()
        encoded = values.dictionary_encode() if is_plain_text else values
        return tensors.raw_tensor(encoded, column)

    return {column.name: tensor(column) for column in inputs_for(columns)}


class _Batch:
    """Evaluates expressions on some rows, and each column only once."""

    def __init__(self, raw: Mapping[str, Tensor]) -> None:
        self._raw = raw
        self._results: dict[tuple[str, bool], Value] = {}
        self._columns: dict[str, Value] = {}
        self._step_results: list[Value] = []

    def result(self, column: DerivedColumn, *, as_written: bool = False) -> Value:
        """Returns the value of a column's expression.

        Args:
            as_written: Whether the strings that end up in the result keep their spaces. Strings
                that are compared or measured are trimmed all the same.
        """
        key = column.name, as_written
        if key not in self._results:
            # Inputs that no feature mixes may differ in length, so rows are counted per column.
            all_rows = tf.fill([tensors.row_count(self._raw[column.leaves[0].name])], True)
            self._results[key] = self._evaluate(column.expression, all_rows, as_written)
        return self._results[key]

    def _evaluate(self, expression: Expression, all_rows: Tensor, as_written: bool) -> Value:
        as_written = as_written and expression.type == VARCHAR
        if isinstance(expression, Literal):
            return _repeated(expression, all_rows)
        if isinstance(expression, Call):
            return self._call(expression, all_rows, as_written)
        if isinstance(expression, Previous):
            return self._step_results.pop()
        if isinstance(expression, Chain):
            for step in expression.steps:
                self._step_results.append(self._evaluate(step, all_rows, as_written))
            return self._step_results.pop()
        column = expression.column
        if column.name not in self._columns:
            self._columns[column.name] = self._read(column)
        value = self._columns[column.name]
        return value._replace(data=self._written(column)) if as_written else value

    def _written(self, column: RawColumn) -> Tensor:
        if isinstance(column, DerivedColumn):
            return self.result(column, as_written=True).data
        return column.as_written_tensor(self._raw[column.name])

    def _read(self, column: RawColumn) -> Value:
        if not isinstance(column, DerivedColumn):
            return from_raw(self._raw[column.name], column)
        if column.expression.type == DOUBLE:
            return self.result(column)  # Its raw tensor would give the same, with more ops.
        return from_raw(to_raw(self.result(column, as_written=column.verbatim), column), column)

    def _call(self, call: Call, all_rows: Tensor, as_written: bool) -> Value:
        overload = FUNCTIONS[call.name][call.overload]
        parameters = overload.parameters(len(call.arguments)) or ()
        arguments = [
            argument.value
            if isinstance(parameter, Fixed) and isinstance(argument, Literal)
            else _on_clock(self._evaluate(argument, all_rows, as_written), argument, call, overload)
            for parameter, argument in zip(parameters, call.arguments, strict=True)
        ]
        return overload.apply(arguments)


def _on_clock(value: Value, argument: Expression, call: Call, overload: Overload) -> Value:
    """Returns an argument's value, with its times in the form that the overload takes.

    A time with no zone, such as a literal, is read in the zone of the call's other times.
    """
    if argument.type != TIMESTAMP:
        return value
    if argument.zone and not overload.reads_clock:
        return value
    zone, instants = zone_named(argument.zone or call.zone), value.data
    if not argument.zone:
        instants = zone.instants(instants)
    return value._replace(data=Times(instants, zone) if overload.reads_clock else instants)


def _repeated(literal: Literal, all_rows: Tensor) -> Value:
    dtype = DTYPES[literal.type]
    if literal.value is None:
        return Value(tf.zeros_like(all_rows, dtype), ~all_rows)
    return NeverNull(tf.fill(tf.shape(all_rows), tf.constant(literal.value, dtype)), all_rows)
