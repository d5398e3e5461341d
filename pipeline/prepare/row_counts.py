"""Counts that come from the data itself. Beam's metrics would count a retried step twice."""

import itertools
import operator
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam

from pipeline.input.annotations.log import AnnotationLog
from pipeline.messages.findings import Finding, distinct
from pipeline.output.publish.staging import StagedFile
from pipeline.plan.infer.verify.unexpected_cells import UnexpectedCells
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.key_counts import KeyCounts
from pipeline.prepare.spacing import Spacing
from pipeline.runtime import checked
from pipeline.runtime.scratch import Blob

MAX_EXAMPLES, _MAX_FINDINGS = 5, 50


@dataclass
class RowCounts:
    """How many rows were read, rejected, filtered or dropped, and what reading them showed.

    Attributes:
        past: The rows that have only fed histories and windows.
        sampled_out: The rows of train that `sample` leaves out.
        filled: The absent steps that windows hold. They are no rows of the input.
        spacing: How evenly the rows of series are spaced, unless the config gives their step.
        past_read, past_rejected: How many of the read and of the rejected rows are from `past`.
        past_columns: The columns that have a value there.
        reasons: The rejects, by column and reason.
        examples: The first rejects, as their files list them.
        files: The files that list all rejects.
        linked_files: The list of the files that the rows name, in several blobs.
        converted: The images that were converted, by the reason.
        annotations: What became of the boxes and masks.
        unmatched: The rows with no match in a side table, by the number of the join.
        faulty_columns: The columns with a cell that did not parse.
        lists_with_gaps: The columns of lists, histories too, in which an item may be missing.
        zones: The offsets or zones that each column's times state, with "" for none.
        key_kinds: The kinds of value in a split key of one column, under `transform_from`.
        keys: Which files lack which columns.
        unexpected: The cells that inference did not expect.
        checks: The file that keeps the unexpected cells for other runs, once the schema check has
            found them harmless.
    """

    read: int = 0
    rejected: int = 0
    filtered: int = 0
    duplicates: int = 0
    past: int = 0
    sampled_out: int = 0
    filled: int = 0
    spacing: Spacing = field(default_factory=Spacing)
    past_read: int = 0
    past_rejected: int = 0
    past_columns: set[str] = field(default_factory=set)
    reasons: Counter[tuple[str, str]] = field(default_factory=Counter)
    examples: list[dict[str, Any]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    files: list[StagedFile] = field(default_factory=list)
    linked_files: list[Blob] = field(default_factory=list)
    converted: Counter[str] = field(default_factory=Counter)
    annotations: AnnotationLog = field(default_factory=AnnotationLog)
    unmatched: Counter[int] = field(default_factory=Counter)
    faulty_columns: set[str] = field(default_factory=set)
    lists_with_gaps: set[str] = field(default_factory=set)
    zones: dict[str, frozenset[str]] = field(default_factory=dict)
    key_kinds: set[str] = field(default_factory=set)
    keys: KeyCounts = field(default_factory=KeyCounts)
    unexpected: UnexpectedCells = field(default_factory=UnexpectedCells)
    checks: list[Blob] = field(default_factory=list)

    @staticmethod
    def merge(parts: Iterable["RowCounts"]) -> "RowCounts":
        """Adds up counts, and keeps the first examples and findings."""
        parts = list(parts)
        total = RowCounts(unexpected=UnexpectedCells.merge(part.unexpected for part in parts))
        total.annotations = AnnotationLog.merge(part.annotations for part in parts)
        total.keys = KeyCounts.merge(part.keys for part in parts)
        total.spacing = Spacing.merge([part.spacing for part in parts])
        for part in parts:
            total.read += part.read
            total.rejected += part.rejected
            total.filtered += part.filtered
            total.duplicates += part.duplicates
            total.past += part.past
            total.sampled_out += part.sampled_out
            total.filled += part.filled
            total.past_read += part.past_read
            total.past_rejected += part.past_rejected
            total.past_columns |= part.past_columns
            total.lists_with_gaps |= part.lists_with_gaps
            total.reasons.update(part.reasons)
            total.converted.update(part.converted)
            total.unmatched.update(part.unmatched)
            total.examples += part.examples
            total.findings += part.findings
            total.files += part.files
            total.checks += part.checks
            total.faulty_columns |= part.faulty_columns
            total.linked_files += part.linked_files
            total.key_kinds |= part.key_kinds
            for name, zones in part.zones.items():
                total.zones[name] = zones.union(total.zones.get(name, ()))
        total.examples.sort(key=lambda example: (example["file"], example["line"]))
        total.examples = total.examples[:MAX_EXAMPLES]
        # The limit is for each code, so that many notes cannot push out a stop.
        in_order = sorted(distinct(total.findings), key=operator.attrgetter("code", "message"))
        by_code = itertools.groupby(in_order, operator.attrgetter("code"))
        total.findings = [
            finding for _, alike in by_code for finding in itertools.islice(alike, _MAX_FINDINGS)
        ]
        return total


def chunks_and_counts(outputs: beam.PCollection) -> tuple[beam.PCollection, beam.PCollection]:
    """Separates a step's outputs into its chunks and the sum of its `RowCounts`."""
    counts = outputs | checked.OfType(RowCounts) | checked.Combine(RowCounts.merge)
    return outputs | checked.OfType(Chunk), counts
