"""The results of the stage Prepare."""

import secrets
from dataclasses import dataclass, field

import pyarrow as pa

from pipeline.config.shapes.base import Records
from pipeline.output import linked_files
from pipeline.output.publish.staging import Staging
from pipeline.plan.infer.verify.schema_check import SchemaCheck
from pipeline.plan.prepare_plan import ColumnUse
from pipeline.prepare.chunk import Chunk, packed, unpacked
from pipeline.prepare.row_counts import RowCounts
from pipeline.prepare.splitting.split_counts import SplitCounts
from pipeline.runtime.scratch import Blob, Scratch


@dataclass(frozen=True)
class Bucket:
    """Some megabytes of one split's parsed records, in their final order.

    Attributes:
        index: The sort key of this bucket among the split's buckets.
    """

    split: str
    index: int
    records: int
    blob: Blob

    @classmethod
    def of(cls, split: str, index: int, records: Records, scratch: Scratch) -> "Bucket":
        """Stores records as a bucket."""
        table = pa.table({"values": packed(records.values), "own_rows": records.own_rows})
        return cls(split, index, len(records), scratch.put(table))

    def read(self) -> Records:
        """Returns the records, whose strings are dictionary-encoded."""
        table = self.blob.table()
        return Records(unpacked(table["values"]), table["own_rows"].to_numpy())


@dataclass(frozen=True)
class ParsedRows:
    """The input before it is split, which is the same for all folds."""

    chunks: list[Chunk]
    row_counts: RowCounts
    lookups: list[Blob]


@dataclass(frozen=True)
class Prepared:
    """The input, parsed, split and shuffled.

    Attributes:
        shuffled: Each split's buckets in order. Each bucket is a uniform sample of its split.
        to_write: The `shuffled` buckets, or under `shuffle: false`, buckets in the files' order.
            They lack the rows that `sample` leaves out.
        also_in_train: How many rows of each other split occur in train too.
        shared_keys: How many rows of each other split have a split key that train has too, if the
            files were split already.
        lookups: The whole table of each join that serving looks up.
        execution: A random id. It tells apart the runs of one template, which share every value
            that the launcher chose.
    """

    shuffled: dict[str, list[Bucket]]
    to_write: dict[str, list[Bucket]]
    row_counts: RowCounts
    split_counts: SplitCounts
    also_in_train: dict[str, int]
    shared_keys: dict[str, int]
    lookups: list[Blob]
    execution: str = field(default_factory=lambda: secrets.token_hex(4))

    def run_name(self, staging: Staging) -> str:
        """Returns the name by which the manifest knows this execution of a run."""
        return f"{staging.run}.{self.execution}"


@dataclass(frozen=True)
class RowsCheckpoint:
    """A result of Prepare, with the columns that it holds and the columns that were unused.

    A bad cell in an unused column has rejected no row.
    """

    result: Prepared | ParsedRows
    use: ColumnUse

    def serves(self, wanted: ColumnUse) -> bool:
        """Whether a job with other features can reuse this result.

        The job must keep the same rows, and the result must hold every column that it needs.
        """
        changed_use = self.use.unused ^ wanted.unused
        has_same_rejects = self.result.row_counts.faulty_columns.isdisjoint(changed_use)
        return has_same_rejects and set(wanted.kept) <= set(self.use.kept)

    @property
    def is_stale(self) -> bool:
        """Whether a file that the rows name, such as an image, has changed."""
        listings = self.result.row_counts.linked_files
        return any(linked_files.first_changed_in(blob.read()) for blob in listings)

    def confirms(self, schema_check: SchemaCheck | None) -> bool:
        """Whether the schema that a job has inferred from a sample holds for all these rows."""
        records = self.result.row_counts.checks
        return not schema_check or any(map(schema_check.is_confirmed_by, records))
