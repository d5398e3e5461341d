"""Prepare's result as other runs find it, and whether one of them can use it.

Its fingerprint leaves out which plain columns the features read, so that other features can.
"""

from dataclasses import dataclass

from pipeline.output import linked_files
from pipeline.plan.infer.verify.schema_check import SchemaCheck
from pipeline.plan.prepare_plan import ColumnUse
from pipeline.prepare.result import ParsedRows, Prepared


@dataclass(frozen=True)
class RowsCheckpoint:
    """A result, with the columns that it holds and those whose bad cells have rejected no row."""

    result: Prepared | ParsedRows
    use: ColumnUse

    def serves(self, wanted: ColumnUse) -> bool:
        """Whether a job with other features would keep the same rows, and has all its columns."""
        treated_otherwise = self.use.unused ^ wanted.unused
        has_same_rejects = self.result.row_counts.faulty_columns.isdisjoint(treated_otherwise)
        return has_same_rejects and set(wanted.kept) <= set(self.use.kept)

    @property
    def is_stale(self) -> bool:
        """Whether a file that the rows name, such as an image, has changed."""
        listings = self.result.row_counts.linked_files
        return any(linked_files.first_changed_in(blob.read()) for blob in listings)

    def confirms(self, schema_check: SchemaCheck | None) -> bool:
        """Whether what a job has inferred from a sample holds for all these rows."""
        records = self.result.row_counts.checks
        return not schema_check or any(map(schema_check.is_confirmed_by, records))
