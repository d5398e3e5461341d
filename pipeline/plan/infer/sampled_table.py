"""Infers how to read one side table."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, TypeVar

import pyarrow as pa

from pipeline.config import loading, rendering
from pipeline.config.input import Input
from pipeline.config.model import Config
from pipeline.config.tables import Table
from pipeline.errors import ConfigError
from pipeline.input import readers, sources
from pipeline.messages.findings import Finding
from pipeline.plan.infer import choices, columns, key_spellings
from pipeline.plan.infer.demands import Demands
from pipeline.plan.infer.resolved import Resolved
from pipeline.plan.infer.sample import Sampler
from transforms.columns.spelling import Column
from transforms.options import suggest

_Table = TypeVar("_Table", bound=Table)


class SampledTable(Generic[_Table]):
    """A side table's files, which it adds to `resolved`, and a sample of their rows.

    Attributes:
        zones: The zones that the sampled times state, once the columns are `typed`.
    """

    def __init__(
        self, table: _Table, named: Sequence[str], resolved: Resolved, output: str | None
    ) -> None:
        self._table, self._resolved, named = table, resolved, [*named, *table.columns]
        given = Input(**table.model_dump(include=set(Input.model_fields), exclude_defaults=True))
        given, self.files = readers.arranged(given, sources.find(table, output))
        resolved.side_sources.append(self.files)
        filled_first = readers.filled_first(self.files)
        self._reader = readers.reader_for(readers.reader_for(given).sniff(filled_first[0], named))
        sampler = Sampler(self._reader, filled_first, named)
        self.sample = sampler.spread()
        self._of_reader = [
            *self._reader.findings_of(filled_first[0], given),
            *sampler.first_rows.findings,
        ]
        self.zones: dict[str, frozenset[str]] = {}

    def check_has(self, names: Iterable[str]) -> None:
        """Raises a ConfigError unless the table has some columns."""
        for name in (name for name in names if name not in self.sample.cells):
            raise ConfigError(f"it has no column {name!r}. {suggest(name, self.sample.cells)}")

    def typed(
        self,
        wanted: Sequence[str],
        demands: Mapping[str, Demands],
        keys: Iterable[tuple[str, str]],
        input_cells: Mapping[str, pa.Array],
    ) -> _Table:
        """Returns the table with its reader's options and its columns' types, and adds findings.

        Args:
            keys: The input's column and the table's of each key.
        """
        table, reader, sample, config = (
            self._table,
            self._reader,
            self.sample,
            self._resolved.config,
        )
        declared = dict.fromkeys(wanted, Column()) | reader.implied(wanted) | table.columns
        lenient = reader.options.changed(max_rejected=1)  # The job names the line of any bad row.
        side = Resolved(Config(input=lenient, columns=declared, dedupe=tuple(declared)), self.files)
        guesses = columns.guess_all(sample, side.config, readers.reader_for(lenient), demands)
        setting_for = functools.partial(rendering.side_column_setting, config, table)
        choices.type_columns(side, guesses, sample, reader, setting_for)
        for ours, theirs in keys:
            if ours in input_cells and side.config.columns[theirs].type == "string":
                side_keys = sample.cells[theirs], side.config.columns[theirs].under(reader.options)
                side.findings += key_spellings.of(ours, input_cells[ours], config, *side_keys)
        self._resolved.findings += [
            dataclasses.replace(finding, message=f"{table.name}: {finding.message}")
            for finding in [*side.findings, *map(self._under_table, self._of_reader)]
        ]
        self.zones = side.sampled_zones
        typed = {name: self._without_files(name, side.config.columns[name]) for name in declared}
        return table.changed(**dict(reader.options), columns=typed)

    def _under_table(self, finding: Finding) -> Finding:
        """Moves the settings of a reader's finding from `input` to the side table."""
        table, moved = self._table, {}
        for when, setting in finding.choices.items():
            keys = loading.parse_yaml(setting.strip("`"), when)["input"]
            changed = table.model_validate(table.model_dump(exclude_unset=True) | keys)
            moved[when] = rendering.table_setting(self._resolved.config, table, changed)
        return dataclasses.replace(finding, choices=moved)

    def _without_files(self, name: str, column: Column) -> Column:
        if not column.column_type.is_file:
            return column
        if self._table.columns.get(name, Column()).type:
            raise ConfigError(f"{name!r} holds images, which only the input's own files can name.")
        return Column(type="string")
