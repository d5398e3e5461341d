"""Infers again with the misfits that a job has found, and says what that changes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline import advice
from pipeline.config import rendering
from pipeline.config.model import Config
from pipeline.formats import parsing
from pipeline.formats.sources import Source
from pipeline.planning import inference
from pipeline.planning.inference import Lesson
from pipeline.planning.inference.expectations import Expectations
from pipeline.planning.inference.guess import quoted
from pipeline.planning.inference.misfits import Misfits

_NAMED = 3


@dataclass(frozen=True)
class Contradiction:
    """Rows beyond the sample call for another config.

    Attributes:
        explanation: One sentence on what differs.
        settings: The lines with which the given config fits all rows.
    """

    lesson: Lesson
    explanation: str
    settings: list[str]

    @property
    def message(self) -> str:
        """What a user needs to run again by hand."""
        lines = "".join(f"\n  {line[1:-1]}" for line in self.settings)
        return f"{self.explanation} Add this to the config, and run again:{lines}"


@dataclass(frozen=True)
class Recheck:
    """All that a worker needs to repeat the launcher's inference.

    Attributes:
        given: The config as the user gave it.
        lessons: Those that inference has had already.
    """

    given: Config
    files: Sequence[Source]
    lessons: tuple[Lesson, ...]
    expected: Expectations

    def contradiction(self, running: Config, misfits: Misfits) -> Contradiction | None:
        """Returns None if the misfits are only bad rows, or concern nothing that is used."""
        lesson = self.expected, misfits
        wider = inference.resolve(self.given, self.files, lessons=[*self.lessons, lesson]).config
        used = {*running.used_columns, *wider.used_columns}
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
        reasons = [_reason(name, running, wider, misfits) for name in changed[:_NAMED]]
        more = f", and {len(changed) - _NAMED:,} more" if len(changed) > _NAMED else ""
        explanation = f"Rows beyond the sample differ from it: {'; '.join(reasons)}{more}."
        return Contradiction(lesson, explanation, list(_settings(running, wider, changed)))


def _choices(config: Config, name: str) -> object:
    return config.columns.get(name), (config.features or {}).get(name)


def _meaning(config: Config, name: str) -> object:
    """Returns what decides the hash of a column's cells, which its type alone does not."""
    column = config.columns.get(name)
    return column and column.model_dump(exclude={"type", "optional", "zone"})


def _is_ignored(config: Config, name: str) -> bool:
    return name in (config.split.ignore or ())


def _reason(name: str, running: Config, wider: Config, misfits: Misfits) -> str:
    column, before = wider.columns[name], running.columns.get(name)
    if before is None:
        return f"they have the column {name!r} too"
    if column == before and _is_ignored(wider, name) != _is_ignored(running, name):
        return (
            f"{name!r} is {'an' if _is_ignored(wider, name) else 'no'} id that is unique to its row"
        )
    outcome = f"is {column.type} and not {before.type}"
    if column.type == before.type:
        outcome = "gets another op" if column == before else f"is read as {quoted(name, column)}"
    if name not in misfits.columns:
        return f"{name!r} {outcome}"
    cells = misfits.columns[name].cells
    faulty = parsing.parse(cells, column.under(wider.input)).faulty
    return f"{name!r} has {repr(cells[int(faulty.argmin())].as_py())[:40]}, so it {outcome}"


def _settings(running: Config, wider: Config, changed: Sequence[str]) -> Iterator[str]:
    before, after = rendering.settings_of(running), rendering.settings_of(wider)
    has_other_ids = wider.split.ignore != running.split.ignore
    sections: dict[str, Any] = {
        "input": {
            key: one for key, one in after["input"].items() if before["input"].get(key) != one
        },
        "columns": {name: after["columns"][name] for name in changed},
        "features": after.get("features") if wider.features != running.features else None,
        "split": {"ignore": list(wider.split.ignore or ())} if has_other_ids else {},
    }
    return (advice.setting(section, value) for section, value in sections.items() if value)
