"""What the stage Prepare gives."""

import secrets
from dataclasses import dataclass, field

import pyarrow as pa

from pipeline.config.shapes.base import Records
from pipeline.output.publish.staging import Staging
from pipeline.prepare.chunk import Chunk, packed, unpacked
from pipeline.prepare.row_counts import RowCounts
from pipeline.prepare.splitting.split_counts import SplitCounts
from pipeline.runtime.scratch import Blob, Scratch


@dataclass(frozen=True)
class Bucket:
    """Some megabytes of one split's parsed records, in their final order.

    Attributes:
        index: Sorts it among the split's buckets.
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
        shuffled: Each split's buckets in order. Each is a uniform sample of its split.
        to_write: The same buckets, or under `shuffle: false` others in the files' order.
        also_in_train: How many rows of each other split occur in train too.
        shared_keys: How many have a split key that train has too, if the files were split already.
        lookups: The whole table of each join that serving looks up.
        execution: Tells apart the runs of one template, which share all that the launcher chose.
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
