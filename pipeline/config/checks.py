"""The config's `checks`, which decides whether a finding stops the run."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Self

import pydantic

from pipeline.errors import DataError
from pipeline.messages import advice
from pipeline.messages.findings import CODES, Finding, distinct
from transforms.options import Names, Options, as_list, one_of

_MAX_SHOWN = 20

_Code = Annotated[str, one_of(CODES)]


class Checks(Options):
    """The gate of a build or an append. A run that stops publishes nothing, and exits with 1.

    Attributes:
        fail_on: The [codes](findings.md) of notes and mends that are to stop the run.
        allow: The codes to go on with, each with `true` or a list of columns. An allowed note is
            not printed.
        min_rows: The fewest rows that a build or an append may write.
    """

    fail_on: Annotated[tuple[_Code, ...], pydantic.BeforeValidator(as_list)] = ()
    allow: dict[_Code, bool | Names] = pydantic.Field({})
    min_rows: pydantic.NonNegativeInt = 0

    def allows(self, finding: Finding) -> bool:
        """Whether `allow` lists a finding."""
        allowed = self.allow.get(finding.code, False)
        if isinstance(allowed, bool):
            return allowed
        return bool(finding.columns) and set(finding.columns) <= set(allowed)

    def stops(self, finding: Finding) -> bool:
        """Whether the run must end because of a finding."""
        is_fatal = finding.outcome == "stop" or finding.code in self.fail_on
        return is_fatal and not self.allows(finding)

    def passed(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        """Returns the distinct findings, or raises a DataError with all that stop the run."""
        findings = distinct(findings)
        if stops := list(filter(self.stops, findings)):
            raise error_for(stops)
        return tuple(findings)

    def warnings(self, findings: Iterable[Finding]) -> Iterator[str]:
        """Yields the lines for the notes that are not allowed, and for the stops that are."""
        for finding in findings:
            if finding.outcome == "stop":
                yield f"{finding.message} That is allowed as {finding.code}."
            elif finding.outcome == "note" and not self.allows(finding):
                yield finding.message

    def too_few(self, rows: int) -> Iterator[Finding]:
        """Yields a finding if a run has fewer rows than `min_rows`."""
        if rows < self.min_rows:
            message = f"The run has {rows:,} rows to write, and `min_rows` is {self.min_rows:,}."
            yield Finding("too_few_rows", message, counts={"rows": rows})

    def over(self, earlier: "Checks") -> Self:
        """Returns an earlier output's checks, with what these checks set or allow besides."""
        inherited = {key: value for key, value in earlier if key not in self.model_fields_set}
        return self.changed(**inherited | {"allow": earlier.allow | self.allow})


def error_for(stops: list[Finding]) -> DataError:
    """Returns the error that explains some stops, and gives their choices."""
    return DataError("\n".join(_explained(stops)))


def _explained(stops: list[Finding]) -> Iterator[str]:
    yield "The run stopped, and published nothing."
    for finding in stops[:_MAX_SHOWN]:
        yield f"[{finding.code}] {finding.message}"
        if finding.outcome != "stop":
            yield "  This stops the run because `checks.fail_on` lists it."
        yield from (f"  {when}: {setting}" for when, setting in finding.choices.items())
    if len(stops) > _MAX_SHOWN:
        yield f"There are {len(stops) - _MAX_SHOWN:,} more findings."
    if not all(finding.is_passable for finding in stops):
        return
    allow = {}
    for code in dict.fromkeys(finding.code for finding in stops):
        column_lists = [finding.columns for finding in stops if finding.code == code]
        names = list(dict.fromkeys(name for columns in column_lists for name in columns))
        allow[code] = names if all(column_lists) and len(names) <= _MAX_SHOWN else True
    yield f"To go on all the same: {advice.setting('checks', {'allow': allow})}"
