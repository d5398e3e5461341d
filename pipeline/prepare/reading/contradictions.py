"""Stops the job as soon as all rows are parsed, if they contradict what was inferred."""

import dataclasses
import pickle

from pipeline.context import Context
from pipeline.errors import DataError
from pipeline.planning.inference.misfits import Misfits
from pipeline.planning.recheck import Contradiction, Recheck
from pipeline.prepare.row_counts import RowCounts
from pipeline.runtime import storage

_FILE = "contradiction.pickle"


def check(counts: RowCounts, context: Context, recheck: Recheck) -> RowCounts:
    """Returns the counts without their misfits, or raises with the settings that would fit."""
    found = recheck.contradiction(context.plan.config, counts.misfits) if counts.misfits else None
    if found:
        # Runners hand an exception back as text, so the launcher gets the rest from a file.
        storage.write(storage.join(context.scratch.folder, _FILE), pickle.dumps(found))
        raise DataError(found.message)
    return dataclasses.replace(counts, misfits=Misfits())


def found_by(context: Context) -> Contradiction | None:
    """Returns the contradiction that has stopped a job, if one has."""
    path = storage.join(context.scratch.folder, _FILE)
    return pickle.loads(storage.read(path)) if storage.exists(path) else None
