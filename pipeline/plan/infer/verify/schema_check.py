"""Infers again with the unexpected cells that a job has found, and says what they change."""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.config import rendering
from pipeline.config.model import Config
from pipeline.config.uses import Role
from pipeline.errors import DataError
from pipeline.input import parsing
from pipeline.input.parsing.parsed import Parsed
from pipeline.input.readers.base import Cells
from pipeline.input.sources import Source
from pipeline.messages import advice
from pipeline.plan import infer
from pipeline.plan.infer.sample import known_train_rows
from pipeline.plan.infer.verify.expectations import Expectations
from pipeline.plan.infer.verify.unexpected_cells import Evidence, UnexpectedCells
from pipeline.runtime import plain_pickle, storage
from pipeline.runtime.packed import PickledOnce
from pipeline.runtime.scratch import Blob, Scratch

_MAX_NAMED_COLUMNS = 3
_CHANGE_FILE = "schema_change.pickle"


@dataclass(frozen=True)
class SchemaChange:
    """Rows beyond the sample call for another config.

    Attributes:
        explanation: One sentence on what differs.
        settings: The lines to add to the user's config so that it fits all rows.
    """

    evidence: Evidence
    explanation: str
    settings: list[str]

    @property
    def message(self) -> str:
        """What a user needs to run again by hand."""
        lines = "".join(f"\n  {line[1:-1]}" for line in self.settings)
        return f"{self.explanation} Add this to the config, and run again:{lines}"

    @staticmethod
    def left_in(scratch: Scratch) -> "SchemaChange | None":
        """Returns the change that has stopped a job, if one has."""
        path = storage.join(scratch.folder, _CHANGE_FILE)
        return pickle.loads(storage.read(path)) if storage.exists(path) else None


@dataclass(frozen=True)
class SchemaCheck(PickledOnce):
    """All that a worker needs to repeat the launcher's inference.

    Attributes:
        given: The config as the user gave it.
        running: The config that the job runs with, as inference completed it.
        evidence: What earlier attempts at the job have found.
    """

    given: Config
    running: Config
    files: Sequence[Source]
    evidence: tuple[Evidence, ...]
    expected: Expectations

    def find(self, cells: Cells, parsed: Mapping[str, Parsed]) -> UnexpectedCells:
        """Returns the unexpected cells of one block of rows. This runs on the workers."""
        is_train = known_train_rows(self.running, cells.table, cells.source.split)
        return UnexpectedCells.among(cells, parsed, self.expected.with_spare, is_train)

    def confirm(self, unexpected: UnexpectedCells, scratch: Scratch) -> Blob:
        """Raises a DataError if the unexpected cells change the schema.

        Otherwise it returns a record of the check, which `is_confirmed_by` reads.
        """
        if change := self._change(unexpected):
            # Runners hand an exception back as text, so the launcher gets the change from a file.
            storage.write(storage.join(scratch.folder, _CHANGE_FILE), pickle.dumps(change))
            raise DataError(change.message)
        expected = self.expected.with_spare
        return scratch.put_bytes(
            plain_pickle.dumps((expected.described, expected.known, unexpected))
        )

    def is_confirmed_by(self, record: Blob) -> bool:
        """Whether another job's check of the same rows covers this one, and changes nothing."""
        described, known, unexpected = plain_pickle.loads(record.read())
        covers = self.expected.described.items() <= described.items()
        return covers and self.expected.known in (None, known) and not self._change(unexpected)

    def _change(self, all_unexpected: UnexpectedCells) -> SchemaChange | None:
        """Infers again with the unexpected cells, and returns the schema change if there is one.

        Cells that only make bad rows, or that nothing uses, change nothing. If the cells put a
        column in doubt, this raises the stop.
        """
        unexpected, running = all_unexpected.within(self.expected), self.running
        overturn = unexpected.has_other_ids, unexpected.has_other_categories
        if not (unexpected or any(check(self.expected) for check in overturn)):
            return None
        evidence = self.expected, unexpected
        resolved = infer.resolve(self.given, self.files, evidence=[*self.evidence, evidence])
        wider = resolved.config
        wider.checks.passed(finding for finding in resolved.findings if finding.outcome == "stop")
        used = {*running.columns_for(Role.USED), *wider.columns_for(Role.USED)}
        if wider.preprocessing_fn or wider.dedupe is True:
            used |= set(wider.columns) - (set() if wider.dedupe is True else set(wider.drop))
        by_example = self.given.places_by_example
        hashed = set(wider.columns if by_example else self.given.split.key or ())
        changed = [
            name
            for name in wider.columns
            if (name in used and _choices(wider, name) != _choices(running, name))
            or (name in hashed and _meaning(wider, name) != _meaning(running, name))
            or (by_example and _is_ignored(wider, name) != _is_ignored(running, name))
        ]
        if not changed:
            return None
        reasons = [
            _reason(name, running, wider, unexpected) for name in changed[:_MAX_NAMED_COLUMNS]
        ]
        more = (
            f", and {len(changed) - _MAX_NAMED_COLUMNS:,} more"
            if len(changed) > _MAX_NAMED_COLUMNS
            else ""
        )
        explanation = f"Rows beyond the sample differ from it: {'; '.join(reasons)}{more}."
        return SchemaChange(evidence, explanation, list(_settings(running, wider, changed)))


def _choices(config: Config, name: str) -> object:
    as_label = [label for label in config.labels if label.column == name]
    return config.columns.get(name), (config.features or {}).get(name), as_label


def _meaning(config: Config, name: str) -> object:
    """Returns the settings that decide the hash of a column's cells. The type is not one."""
    column = config.columns.get(name)
    return column and column.model_dump(exclude={"type", "optional", "zone"})


def _is_ignored(config: Config, name: str) -> bool:
    return name in (config.split.ignore or ())


def _reason(name: str, running: Config, wider: Config, unexpected: UnexpectedCells) -> str:
    column, before = wider.columns[name], running.columns.get(name)
    if before is None:
        return f"they have the column {name!r} too"
    if column == before and _is_ignored(wider, name) != _is_ignored(running, name):
        return (
            f"{name!r} is {'an' if _is_ignored(wider, name) else 'no'} id that is unique to its row"
        )
    outcome = f"is {column.type} and not {before.type}"
    if column.type == before.type:
        outcome = (
            "gets another op"
            if column == before
            else f"is read as {advice.for_spelling(name, column)}"
        )
    if name not in unexpected.columns:
        return f"{name!r} {outcome}"
    cells = unexpected.columns[name].cells
    faulty = parsing.parse(cells, column.under(wider.input)).faulty
    return f"{name!r} has {repr(cells[int(faulty.argmin())].as_py())[:40]}, so it {outcome}"


def _settings(running: Config, wider: Config, changed: Sequence[str]) -> Iterator[str]:
    before, after = rendering.settings_of(running), rendering.settings_of(wider)
    has_other_ids = wider.split.ignore != running.split.ignore
    sections: dict[str, Any] = {
        "input": {
            key: value for key, value in after["input"].items() if before["input"].get(key) != value
        },
        "columns": {name: after["columns"][name] for name in changed},
        "label": after.get("label") if wider.label != running.label else None,
        "features": after.get("features") if wider.features != running.features else None,
        "split": {"ignore": list(wider.split.ignore or ())} if has_other_ids else {},
    }
    return (advice.setting(section, value) for section, value in sections.items() if value)
