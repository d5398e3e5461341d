"""Stops the job as soon as all rows are parsed, if they contradict what was inferred."""

import dataclasses
import pickle

from pipeline.context import Context
from pipeline.errors import DataError
from pipeline.planning.inference.expectations import Expectations
from pipeline.planning.inference.misfits import Misfits
from pipeline.planning.recheck import Contradiction, Recheck
from pipeline.prepare.row_counts import RowCounts
from pipeline.runtime import plain_pickle, storage

_FILE = "contradiction.pickle"


@dataclasses.dataclass(frozen=True)
class _Check:
    """What a job has looked for in all rows, by column, and what it has found."""

    columns: dict[str, str]
    known: frozenset[str] | None
    misfits: Misfits


def check(counts: RowCounts, context: Context, recheck: Recheck) -> RowCounts:
    """Returns the counts without their misfits, or raises with the settings that would fit."""
    if found := _contradiction(counts.misfits, context, recheck):
        # Runners hand an exception back as text, so the launcher gets the rest from a file.
        storage.write(storage.join(context.scratch.folder, _FILE), pickle.dumps(found))
        raise DataError(found.message)
    expected = recheck.expected.with_spare
    done = _Check(_described(expected), expected.known, counts.misfits)
    stored = context.scratch.put_bytes(plain_pickle.dumps(done))
    return dataclasses.replace(counts, misfits=Misfits(), checks=[stored])


def is_settled_by(counts: RowCounts, context: Context, recheck: Recheck) -> bool:
    """Whether another job has checked all that this one would, and found nothing against it."""
    expected = recheck.expected
    for done in (plain_pickle.loads(blob.read()) for blob in counts.checks):
        covers = _described(expected).items() <= done.columns.items()
        if covers and expected.known in (None, done.known):
            return not _contradiction(done.misfits, context, recheck)
    return False


def _contradiction(misfits: Misfits, context: Context, recheck: Recheck) -> Contradiction | None:
    own = misfits.within(recheck.expected)
    is_unexpected = own or own.has_other_ids(recheck.expected)
    return recheck.contradiction(context.plan.config, own) if is_unexpected else None


def _described(expected: Expectations) -> dict[str, str]:
    of_ids = {f"\0id {name}": str(spelling.type) for name, (spelling, _) in expected.ids.items()}
    return {name: one.description for name, one in expected.columns.items()} | of_ids


def found_by(context: Context) -> Contradiction | None:
    """Returns the contradiction that has stopped a job, if one has."""
    path = storage.join(context.scratch.folder, _FILE)
    return pickle.loads(storage.read(path)) if storage.exists(path) else None
