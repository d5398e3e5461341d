"""The checks that depend on whether a job fits its graph or reuses one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from pipeline.checks.survey import Survey
from pipeline.messages.findings import Finding
from pipeline.plan.infer.resolved import Inferred
from pipeline.plan.precision import Precision
from pipeline.prepare.result import Prepared


@dataclass(frozen=True)
class FirstLook:
    """What to look for in all rows, and what train's first bucket has shown.

    Attributes:
        sensitive: The columns whose every digit matters.
        unfilled: The features that have no result for values outside an op's domain.
        dense: The scaled columns whose values lie close together.
    """

    sensitive: Sequence[str]
    unfilled: Sequence[str] = ()
    dense: frozenset[str] = frozenset()
    findings: Sequence[Finding] = ()


class GraphChecks(Protocol):
    """The checks of a job with a new or a reused graph. The methods are called in this order."""

    def before_job(self) -> Iterator[Finding]:
        """Yields the findings that the config alone shows."""

    def first_look(self, prepared: Prepared, inferred: Inferred) -> FirstLook:
        """Decides what to look for in all rows."""

    def after_prepare(self, prepared: Prepared, surveyed: Survey) -> Iterator[Finding]:
        """Yields the findings that show only once all rows are read."""

    def has_rows(self, prepared: Prepared) -> bool:
        """Whether there are enough rows to go on."""

    def precision(self, look: FirstLook, surveyed: Survey) -> Precision:
        """Returns how wide the graph's inputs are to be."""
