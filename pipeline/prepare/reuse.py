"""Keeps Prepare's result for other runs, and tells whether one of them can use it.

Its fingerprint leaves out which plain columns the features read, so that other features can.
"""

from dataclasses import dataclass

from pipeline.context import Context
from pipeline.output import linked_files
from pipeline.output.publishing import checkpoints
from pipeline.output.publishing.checkpoints import Checkpoint
from pipeline.planning.recheck import Recheck
from pipeline.prepare.reading import contradictions
from pipeline.prepare.result import ParsedRows, Prepared

CHECKPOINT = "prepare"


@dataclass(frozen=True)
class Reusable:
    """A result, with the columns that it holds and those whose bad cells have rejected no row."""

    result: Prepared | ParsedRows
    columns: list[str]
    unused_columns: frozenset[str]

    @classmethod
    def of(cls, result: Prepared | ParsedRows, context: Context) -> "Reusable":
        """Describes a job's own result."""
        return cls(result, context.kept_columns, context.plan.unused_columns)

    def has_columns_for(self, context: Context) -> bool:
        """Whether a job would have kept the same rows, and needs no other columns."""
        plan = context.plan
        treated_otherwise = self.unused_columns ^ plan.unused_columns
        needed = {column.name for column in plan.inputs}
        faulty = self.result.row_counts.faulty_columns
        return needed <= set(self.columns) and faulty.isdisjoint(treated_otherwise)

    @property
    def is_stale(self) -> bool:
        """Whether a file that the rows name, such as an image, has changed."""
        listings = self.result.row_counts.linked_files
        return any(linked_files.first_changed_in(blob.read()) for blob in listings)

    def confirms(self, recheck: Recheck | None, context: Context) -> bool:
        """Whether what a job has inferred from a sample holds for all these rows."""
        counts = self.result.row_counts
        return not recheck or contradictions.is_settled_by(counts, context, recheck)


def save(reusable: Reusable, context: Context) -> None:
    """Keeps a `Prepared` for the next run, should this one be killed."""
    checkpoints.save(reusable, context.fingerprints.prepare, CHECKPOINT, context.staging)


def add_to_cache(result: Prepared | ParsedRows, context: Context) -> list[str]:
    """Adds a result to the job's cache. Returns a note if it could not."""
    assert context.cache
    return context.cache.put(Checkpoint.of(Reusable.of(result, context), cache_key(context)))


def caches_before_split(context: Context) -> bool:
    """Whether the cache holds `ParsedRows`, so that all folds share an entry."""
    return bool(context.cache and context.plan.config.split.folds)


def cache_key(context: Context) -> str:
    """Returns the fingerprint of what the cache holds for a job."""
    fingerprints = context.fingerprints
    return fingerprints.parse if caches_before_split(context) else fingerprints.prepare
