"""Puts together the context of a job, for the launcher and for `Preprocess`."""

from pipeline.context import GraphContext
from pipeline.output.publishing.cache import Cache
from pipeline.output.publishing.checkpoint_store import CheckpointStore
from pipeline.output.publishing.destination import Destination
from pipeline.planning import fingerprints
from pipeline.planning.graph_sources import GraphSource
from pipeline.planning.inference.resolved import Resolved
from pipeline.planning.plan import Plan
from pipeline.planning.sizing import exchange_for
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
    checkpoints = CheckpointStore(
        destination,
        scratch,
        fingerprints.of_stages(plan, resolved, graph_source, destination, sizes),
        Cache(cache) if cache else None,
        caches_before_split=bool(cache and plan.config.split.folds),
    )
    exchange = exchange_for(resolved, scratch, sizes, runner.workers, other_bytes)
    return GraphContext(plan, exchange, destination, checkpoints, graph_source)
