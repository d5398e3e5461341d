"""Findings on values that are missing throughout: a file's column, or a side table's columns."""

from collections.abc import Iterator, Mapping

from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.output.manifest import Distribution
from pipeline.plan.plan import Plan
from pipeline.prepare.key_counts import KeyCounts
from pipeline.prepare.row_counts import RowCounts

_BY_CHANCE = 1e-4


def keys(plan: Plan, counts: KeyCounts, earlier: Mapping[str, Distribution]) -> Iterator[Finding]:
    """Yields a finding for each used column that a file lacks, unless chance explains that.

    As with CSV, it is a stop if earlier files have the column, and a mend if only later files do.

    Args:
        earlier: The columns of the data that a reused graph was fitted on.
    """
    findings: dict[tuple[str, bool], Finding] = {}
    for (number, path), name, rows in counts.files_without():
        offered, filled = counts.offered[name], float(counts.filled[name])
        is_new = number < counts.first_file.get(name, 0)
        if name in earlier and not plan.columns[name].shape:
            offered, is_new = earlier[name].count, False
            filled = offered * (1 - earlier[name].missing)
        chance = (1 - filled / (offered + 1)) ** rows
        if chance < _BY_CHANCE and name not in plan.prepare.use.unused:
            findings.setdefault((name, is_new), _on_key(plan, name, path, rows, is_new=is_new))
    yield from findings.values()


def matches(plan: Plan, counts: RowCounts) -> Iterator[Finding]:
    """Yields a stop for each side table in which no row has a match."""
    rejected = counts.rejected - counts.past_rejected
    rows = counts.read - counts.past_read - counts.filtered - rejected
    for number, join in enumerate(plan.config.join):
        if rows and counts.unmatched[number] >= rows and join.unmatched == "missing":
            yield Finding(
                "no_match",
                f"No row has a match in {join.name}, so its columns would always be missing. Check"
                f" that both tables spell {advice.listed(list(join.key))} alike.",
                columns=tuple(join.key),
            )


def _on_key(plan: Plan, name: str, path: str, rows: int, *, is_new: bool) -> Finding:
    if is_new:
        message = f"Column {name!r} is not in {path}, and counts as missing there."
        return Finding("new_column", message, columns=(name,))
    optional = advice.for_spelling(name, plan.config.columns[name].changed(optional=True))
    return Finding(
        "absent_key",
        f"None of the {rows:,} records of {path} has the key {name!r}, which earlier records have."
        " If it was renamed, give it its old name.",
        {"If its values are missing there": optional},
        (name,),
        {"rows": rows},
    )
