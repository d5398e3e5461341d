"""Finds the work that a job need not repeat, in killed runs' checkpoints and in the cache."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from pipeline.context import Context
from pipeline.fit import stage as fit
from pipeline.fit.result import Fitted
from pipeline.output import linked_files
from pipeline.output.publishing import checkpoints
from pipeline.output.publishing.checkpoints import Checkpoint
from pipeline.planning.recheck import Recheck
from pipeline.prepare import reuse
from pipeline.prepare.result import ParsedRows, Prepared
from pipeline.prepare.reuse import Reusable
from pipeline.runtime import storage
from pipeline.write.shards import Stretches, list_tasks
from transforms.user import PickledFunction

Explain = Callable[[str], None]


@dataclass(frozen=True)
class Done:
    """Results whose files are in the job's own folders, as if it had made them."""

    rows: Prepared | ParsedRows | None = None
    fitted: Fitted | None = None
    stretches: Stretches = field(default_factory=dict)


def restore(context: Context, recheck: Recheck | None, explain: Explain) -> Done:
    """Takes over the most that an earlier run has finished of the same job, and says so."""
    runs = checkpoints.by_run(context.staging.output)
    for paths in sorted(runs.values(), key=len, reverse=True):
        done = _resumed(paths, context, recheck)
        if isinstance(done.rows, Prepared):
            explain(_described(done, done.rows))
            return done
    try:
        return Done(_cached(context, recheck, explain)) if context.cache else Done()
    except FileNotFoundError:  # The cache may be deleted at any time.
        return Done()


def _resumed(paths: Mapping[str, str], context: Context, recheck: Recheck | None) -> Done:
    """Each stage counts only if the one before it does, since that may have changed unseen."""
    fingerprints = context.fingerprints

    def intact(name: str, fingerprint: str) -> Checkpoint | None:
        found = Checkpoint.read(paths[name]) if name in paths else None
        return found if found and found.fingerprint == fingerprint and found.is_intact else None

    def taken(name: str, fingerprint: str) -> Any:
        value = _copied(intact(name, fingerprint), context)
        if value is not None:
            checkpoints.save(value, fingerprint, name, context.staging)
        return value

    reusable = _copied(intact(reuse.CHECKPOINT, fingerprints.prepare), context)
    if not (reusable and _is_usable(reusable, context, recheck)):
        return Done()
    reuse.save(reusable, context)
    prepared = reusable.result
    # Nothing tells whether the code that a callable imports has changed.
    is_known = not isinstance(context.function, PickledFunction)
    fitted = _copied(intact(fit.CHECKPOINT, fingerprints.fit), context) if is_known else None
    if not fitted or any(linked_files.first_changed_in(one.read()) for one in fitted.linked_files):
        return Done(prepared)
    fit.checkpoint(fitted, context)
    names = [task.name for task, _ in list_tasks(prepared, context)]
    with ThreadPoolExecutor() as threads:
        found = threads.map(lambda name: taken(name, fingerprints.write), names)
        return Done(
            prepared, fitted, {name: one for name, one in zip(names, found, strict=True) if one}
        )


def _cached(
    context: Context, recheck: Recheck | None, explain: Explain
) -> Prepared | ParsedRows | None:
    assert context.cache
    for folder, checkpoint in context.cache.entries(reuse.cache_key(context)):
        if checkpoint and not checkpoint.value.has_columns_for(context):
            continue
        reusable = _copied(checkpoint, context) if checkpoint and checkpoint.is_intact else None
        if not reusable or reusable.is_stale:
            cause = "is of files that have changed" if reusable else "is damaged"
            explain(f"The cache's entry {folder} {cause}, so it is built again.")
            storage.delete_tree(folder)
        elif reusable.confirms(recheck, context):
            if isinstance(reusable.result, Prepared):
                reuse.save(reusable, context)
            rows = reusable.result.row_counts.read
            explain(f"The cache has these {rows:,} rows, so the input is not read again.")
            return reusable.result
    return None


def _copied(checkpoint: Checkpoint | None, context: Context) -> Any:
    """Returns a checkpoint's value, or None if there is none or its owner has just deleted it."""
    try:
        return checkpoint and checkpoint.copied_for(context.staging, context.scratch).value
    except FileNotFoundError:
        return None


def _is_usable(reusable: Reusable, context: Context, recheck: Recheck | None) -> bool:
    is_fresh = reusable.has_columns_for(context) and not reusable.is_stale
    return is_fresh and reusable.confirms(recheck, context)


def _described(done: Done, prepared: Prepared) -> str:
    kept = "the parsed and shuffled rows"
    if done.fitted:
        written = sum(stretch.written.records for stretch in done.stretches.values())
        total = prepared.split_counts.records.total()
        kept += f", the fitted graph, and {written:,} of {total:,} written records"
    return f"Resuming an unfinished run. It keeps {kept}."
