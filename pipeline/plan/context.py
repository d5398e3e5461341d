"""What the steps of a stage are told about their job."""

from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from pipeline.output.checkpoints.store import CheckpointStore
from pipeline.output.publish.destination import Destination
from pipeline.plan.graph_sources import GraphSource
from pipeline.plan.plan import Plan
from pipeline.plan.precision import Precision
from pipeline.plan.prepare_plan import PreparePlan
from pipeline.runtime.exchange import Exchange, Sizes
from pipeline.runtime.scratch import Scratch

_StagePlan = TypeVar("_StagePlan")


@dataclass(frozen=True)
class _StageContext(Generic[_StagePlan]):
    """A stage's plan, and where and at what scale to carry it out."""

    plan: _StagePlan
    exchange: Exchange
    destination: Destination
    checkpoints: CheckpointStore

    @property
    def scratch(self) -> Scratch:
        """Where data waits between steps."""
        return self.exchange.scratch

    @property
    def sizes(self) -> Sizes:
        """The sizes of blocks, buckets and shards."""
        return self.exchange.sizes


@dataclass(frozen=True)
class PrepareContext(_StageContext[PreparePlan]):
    """The context of Prepare, which knows nothing of the graph."""


@dataclass(frozen=True)
class GraphContext(_StageContext[Plan]):
    """The context of the stages that make and apply the graph."""

    graph_source: GraphSource

    @property
    def for_prepare(self) -> PrepareContext:
        """The context of Prepare. With a cache, it also keeps columns that later jobs may need."""
        plan = self.plan.prepare
        if self.checkpoints.cache:
            kept = tuple(dict.fromkeys([*plan.use.kept, *plan.use.plain]))
            plan = replace(plan, use=replace(plan.use, kept=kept))
        return PrepareContext(plan, self.exchange, self.destination, self.checkpoints)

    def with_precision(self, precision: Precision) -> "GraphContext":
        """Returns the context with the plan of the saved graph."""
        return replace(self, plan=self.plan.with_precision(precision))
