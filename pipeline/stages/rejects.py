"""Sets bad rows aside, and fails the run if there are too many."""

import json
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from pipeline import storage
from pipeline.errors import DataError
from pipeline.output import layout
from pipeline.readers.sources import Source
from pipeline.stages.context import Context
from pipeline.stages.tally import Tally


def set_aside(rejects: pa.Table, source: Source, name: str, context: Context) -> Tally:
    """Stages a file of rejects that come from a source, and returns their tally."""
    if not len(rejects):
        return Tally()
    rejects = rejects.set_column(3, "text", pc.utf8_rtrim(rejects["text"], "\r\n"))
    rows = [{"file": source.path, **row} for row in rejects.to_pylist()]
    for row in rows if source.members and not source.column else ():
        row.update(file=source.members[row["line"] - 1].path, line=1)
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return Tally(
        rows=Counter(rejected=len(rows)),
        reasons=Counter((row["column"] or "", row["reason"]) for row in rows),
        examples=[{**row, "text": row["text"][:200]} for row in rows[:5]],
        files=[context.staging.put(f"{layout.REJECTED}/{name}.jsonl", text.encode())],
    )


def check(tally: Tally, context: Context) -> Tally:
    allowed = context.plan.config.input.max_rejected
    if tally.rows["rejected"] <= allowed * tally.rows["read"]:
        return tally
    examples = [
        f"  {row['file']}, line {row['line']}: {_subject(row['column'])}"
        f" {row['reason'].split('. ')[0]}: {row['text'][:80]!r}"
        for row in tally.examples
    ]
    raise DataError(
        "\n".join(
            [
                describe(tally),
                *examples,
                f"That is more than `input.max_rejected` allows ({allowed:g}). All of them are in"
                f" {storage.join(context.staging.folder, layout.REJECTED)} until the next run.",
            ]
        )
    )


def describe(tally: Tally) -> str:
    (column, reason), count = min(tally.reasons.items(), key=lambda item: (-item[1], item[0]))
    return (
        f"{tally.rows['rejected']:,} of {tally.rows['read']:,} rows were rejected. The commonest"
        f" reason ({count:,}): {_subject(column)} {reason}."
    )


def _subject(column: str | None) -> str:
    return f"column {column!r}" if column else "the row"
