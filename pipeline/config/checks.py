"""The config's `checks`, which decides whether a finding stops the run."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Self

import pydantic

from pipeline.errors import DataError
from pipeline.messages import advice
from pipeline.messages.findings import CODES, Finding
from transforms.options import Names, Options, one_of

_MAX_SHOWN = 20


class Checks(Options):
    """A finding stops the run unless it is allowed.

    Attributes:
        allow: The [codes](findings.md) to go on with, each with `true` or a list of columns.
    """

    allow: dict[Annotated[str, one_of(CODES)], bool | Names] = pydantic.Field({})

    def allows(self, finding: Finding) -> bool:
        """Whether the run is to go on in spite of a finding."""
        allowed = self.allow.get(finding.code, False)
        if isinstance(allowed, bool):
            return allowed
        return bool(finding.columns) and set(finding.columns) <= set(allowed)

    def passed(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        """Returns the findings if all are allowed. Otherwise a DataError lists the disallowed."""
        findings = tuple(findings)
        if stops := [finding for finding in findings if not self.allows(finding)]:
            raise DataError("\n".join(_explained(stops)))
        return findings

    def over(self, earlier: "Checks") -> Self:
        """Returns these checks, extended by what an earlier output's config allowed."""
        return self.changed(allow=earlier.allow | self.allow)


def _explained(stops: list[Finding]) -> Iterator[str]:
    yield "The run stopped, and published nothing."
    for finding in stops[:_MAX_SHOWN]:
        yield f"[{finding.code}] {finding.message}"
        yield from (f"  {when}: {setting}" for when, setting in finding.choices.items())
    if len(stops) > _MAX_SHOWN:
        yield f"There are {len(stops) - _MAX_SHOWN:,} more findings."
    allow = {}
    for code in dict.fromkeys(finding.code for finding in stops):
        column_lists = [finding.columns for finding in stops if finding.code == code]
        names = list(dict.fromkeys(name for columns in column_lists for name in columns))
        allow[code] = names if all(column_lists) and len(names) <= _MAX_SHOWN else True
    yield f"To go on all the same: {advice.setting('checks', {'allow': allow})}"
