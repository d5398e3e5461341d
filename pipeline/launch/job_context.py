"""Puts together the context of a job, for the launcher and for `Preprocess`."""

from dataclasses import replace

from pipeline.output.checkpoints.cache import Cache
from pipeline.output.checkpoints.store import CheckpointStore
from pipeline.output.publish.destination import Destination
from pipeline.plan import fingerprints
from pipeline.plan.context import GraphContext
from pipeline.plan.graph_sources import GraphSource
from pipeline.plan.infer.resolved import Resolved
from pipeline.plan.plan import Plan
from pipeline.plan.sizing import exchange_for
from pipeline.runtime.exchange import Sizes
from pipeline.runtime.runners import Runner


def context_of(
    plan: Plan,
    resolved: Resolved,
    graph_source: GraphSource,
    destination: Destination,
    runner: Runner,
    sizes: Sizes = Sizes(),
    *,
    cache: str | None = None,
    other_bytes: int = 0,
) -> GraphContext:
    """Chooses the job's scratch and sizes, and takes its fingerprints.

    Args:
        other_bytes: The size of any input that is not in files.
    """
    scratch = runner.scratch(destination.output, destination.folder)
    scratch = replace(scratch, compresses=plan.shape.shares_rows)
    checkpoints = CheckpointStore(
        destination,
        scratch,
        fingerprints.of_stages(plan, resolved, graph_source, destination, sizes),
        Cache(cache) if cache else None,
        caches_before_split=bool(cache and plan.config.split.folds),
    )
    exchange = exchange_for(resolved, scratch, sizes, runner.workers, other_bytes)
    return GraphContext(plan, exchange, destination, checkpoints, graph_source)
