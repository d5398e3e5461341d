"""Sets bad rows aside, and fails the run if there are too many."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from pipeline.config.input import Input
from pipeline.errors import DataError
from pipeline.input.annotations.log import AnnotationLog
from pipeline.input.scanning import totals
from pipeline.input.sources import Source
from pipeline.output import layout
from pipeline.output.publish.staging import StagedFile, Staging
from pipeline.plan.context import PrepareContext
from pipeline.prepare.row_counts import MAX_EXAMPLES, RowCounts
from pipeline.rows import row_index
from pipeline.runtime import storage


def set_aside(rejects: pa.Table, source: Source, staging: Staging) -> RowCounts:
    """Stages the rejects of each of a source's files, and returns their counts."""
    files, origins = source.origin_files, rejects["line"].to_numpy()
    rejects = rejects.set_column(0, "line", [row_index.line_of(origins)])
    file_numbers = row_index.file_of(origins)
    return RowCounts.merge(
        _staged(rejects.filter(file_numbers == number), files[number], staging)
        for number in np.unique(file_numbers)
    )


def staged_boxes(log: AnnotationLog, source: Source, staging: Staging) -> list[StagedFile]:
    """Stages the list of some rejected boxes, if there are any."""
    text = _json_lines(log.rejects)
    name = f"{source.number:05}-boxes-{xxhash.xxh3_64_hexdigest(text)}.jsonl"
    return [staging.put(f"{layout.REJECTED}/{name}", text)] if text else []


def under_earlier_graph(rejects: pa.Table) -> pa.Table:
    """Replaces the advice to change a column's settings, which an earlier graph has fixed."""
    advice = ". The earlier graph fixes how it is read, so mend the file, or fit a new graph"
    reasons = pc.replace_substring_regex(rejects["reason"], r"\. (Set|See|Give|If) .*", advice)
    return rejects.set_column(2, "reason", reasons)


def _staged(rejects: pa.Table, source: Source, staging: Staging) -> RowCounts:
    name = f"{source.number:05}-{rejects['line'][0].as_py():09}.jsonl"
    rejects = rejects.set_column(3, "text", pc.utf8_rtrim(rejects["text"], "\r\n"))
    rows = [{"file": "", **row} for row in rejects.to_pylist()]
    for row in rows:
        row["file"], row["line"] = source.place_of(row["line"])
    return RowCounts(
        rejected=len(rows),
        reasons=Counter((row["column"] or "", row["reason"]) for row in rows),
        examples=[{**row, "text": row["text"][:200]} for row in rows[:MAX_EXAMPLES]],
        files=[staging.put(f"{layout.REJECTED}/{name}", _json_lines(rows))],
    )


def check(counts: RowCounts, context: PrepareContext) -> RowCounts:
    """Returns the counts, or raises if more rows were rejected than the config allows.

    A row of totals was never data, and does not count. The past is judged apart, and never more
    strictly than by default, since its bad rows were rejected in the build too.
    """
    allowed = context.plan.input.max_rejected
    rejected = counts.rejected - counts.past_rejected - counts.reasons["", totals.REASON]
    past_allowed = max(allowed, Input().max_rejected) * counts.past_read
    if (
        rejected <= allowed * (counts.read - counts.past_read)
        and counts.past_rejected <= past_allowed
    ):
        return counts
    examples = [
        f"  {row['file']}, line {row['line']}: {_subject(row['column'])}"
        f" {row['reason'].split('. ')[0]}: {row['text'][:80]!r}"
        for row in counts.examples
    ]
    raise DataError(
        "\n".join(
            [
                describe(counts),
                *examples,
                f"That is more than `input.max_rejected` allows ({allowed:g}). All of them are in"
                f" {storage.join(context.destination.folder, layout.REJECTED)} until the next run.",
            ]
        )
    )


def describe(counts: RowCounts) -> str:
    """Returns two sentences: how many rows were rejected, and the commonest reason."""
    (column, reason), count = min(counts.reasons.items(), key=lambda item: (-item[1], item[0]))
    rows = f"{counts.rejected - counts.past_rejected:,} of {counts.read - counts.past_read:,} rows"
    if counts.past_rejected:
        rows += f", and {counts.past_rejected:,} of {counts.past_read:,} in the past,"
    return f"{rows} were rejected. The commonest reason ({count:,}): {_subject(column)} {reason}."


def _subject(column: str | None) -> str:
    return f"column {column!r}" if column else "the row"


def _json_lines(rows: Iterable[dict[str, Any]]) -> bytes:
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
