"""Counts that come from the data itself. Beam's metrics would count a retried step twice."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import apache_beam as beam

from pipeline.output.staging import StagedFile

_MAX_EXAMPLES, _MAX_WARNINGS = 5, 50


@dataclass
class Tally:
    """What became of some rows.

    Attributes:
        rows: By fate: read, rejected, filtered or duplicates.
        reasons: The rejects, by column and reason.
        examples: The first rejects.
        files: The files that list all rejects.
    """

    rows: Counter[str] = field(default_factory=Counter)
    reasons: Counter[tuple[str, str]] = field(default_factory=Counter)
    examples: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    files: list[StagedFile] = field(default_factory=list)

    @staticmethod
    def merge(tallies: Iterable["Tally"]) -> "Tally":
        total = Tally()
        for tally in tallies:
            total.rows.update(tally.rows)
            total.reasons.update(tally.reasons)
            total.examples += tally.examples
            total.warnings += tally.warnings
            total.files += tally.files
        total.examples.sort(key=lambda example: (example["file"], example["line"]))
        total.examples = total.examples[:_MAX_EXAMPLES]
        total.warnings = sorted(set(total.warnings))[:_MAX_WARNINGS]
        return total


Tallied: TypeAlias = beam.pvalue.TaggedOutput[Literal["tally"], Tally]


def count(name: str, rows: int) -> None:
    """Shows rows in the runner's console. Nothing depends on these counters."""
    beam.metrics.Metrics.counter("recordmill", f"rows_{name}").inc(rows)
