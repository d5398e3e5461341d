"""Finds the work that a job need not repeat, in killed runs' checkpoints and in the cache."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from pipeline.fit.result import Fitted
from pipeline.output import linked_files
from pipeline.output.checkpoints.store import FIT, PREPARE, Root
from pipeline.plan.context import GraphContext
from pipeline.plan.infer.verify.schema_check import SchemaCheck
from pipeline.prepare.result import ParsedRows, Prepared, RowsCheckpoint
from pipeline.runtime import storage
from pipeline.write.sharding import tasks_of
from pipeline.write.shards import ShardParts

Explain = Callable[[str], None]


@dataclass(frozen=True)
class Restored:
    """Results of an earlier run, whose files are now in this job's own folders."""

    rows: Prepared | ParsedRows | None = None
    fitted: Fitted | None = None
    shard_parts: ShardParts = field(default_factory=dict)


def restore(context: GraphContext, schema_check: SchemaCheck | None, explain: Explain) -> Restored:
    """Reuses the work that another run of the same job has finished, and tells `explain`."""
    store = context.checkpoints
    for root in store.roots():
        rows = _rows(root, context, explain)
        if not (rows and rows.confirms(schema_check)):
            continue
        restored = Restored(rows.result)
        if isinstance(rows.result, Prepared):
            store.save(PREPARE, rows)
            restored = _with_later_stages(rows.result, root, context)
        explain(_described(restored, root))
        return restored
    return Restored()


def _rows(root: Root, context: GraphContext, explain: Explain) -> RowsCheckpoint | None:
    """Returns the checkpointed rows under a root, if the job can use them.

    A cache entry that is stale or damaged is deleted, since no job can use it.
    """
    store, checkpoint = context.checkpoints, root.read(PREPARE)
    if checkpoint:
        is_of_job = checkpoint.fingerprint in (store.fingerprints.prepare, store.cache_key)
        if not (is_of_job and checkpoint.value.serves(context.plan.prepare.use)):
            return None
    rows: RowsCheckpoint | None = store.adopt(checkpoint) if checkpoint else None
    if rows and not rows.is_stale:
        return rows
    if root.cache_entry:
        cause = "is of files that have changed" if rows else "is damaged"
        explain(f"The cache's entry {root.cache_entry} {cause}, so it is built again.")
        storage.delete_tree(root.cache_entry)
    return None


def _with_later_stages(prepared: Prepared, root: Root, context: GraphContext) -> Restored:
    """Returns the prepared rows with the restored results of Fit and Write, if there are any.

    A stage is restored only if the stage before it is, since that stage may have changed unseen.
    """
    store = context.checkpoints

    def adopted(name: str) -> Any:
        checkpoint = root.read(name)
        is_of_job = checkpoint and checkpoint.fingerprint == store.fingerprint_of(name)
        value = store.adopt(checkpoint) if checkpoint and is_of_job else None
        if value:
            store.save(name, value)
        return value

    fitted: Fitted | None = adopted(FIT)
    listings = fitted.linked_files if fitted else []
    if not fitted or any(linked_files.first_changed_in(blob.read()) for blob in listings):
        return Restored(prepared)
    names = [task.name for task in tasks_of(prepared, context)]
    with ThreadPoolExecutor() as threads:
        parts = dict(zip(names, threads.map(adopted, names), strict=True))
    return Restored(prepared, fitted, {name: part for name, part in parts.items() if part})


def _described(restored: Restored, root: Root) -> str:
    assert restored.rows
    if root.cache_entry:
        rows = restored.rows.row_counts.read
        return f"The cache has these {rows:,} rows, so the input is not read again."
    kept = "the parsed and shuffled rows"
    if restored.fitted and isinstance(restored.rows, Prepared):
        written = sum(part.written.records for part in restored.shard_parts.values())
        total = restored.rows.split_counts.records.total()
        kept += f", the fitted graph, and {written:,} of {total:,} written records"
    return f"Resuming an unfinished run. It keeps {kept}."
