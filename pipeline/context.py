"""What every stage is told about its job."""

from dataclasses import dataclass, field

from apache_beam.utils.shared import Shared

from pipeline.output.manifest import Fingerprints
from pipeline.output.staging import Staging
from pipeline.planning.plan import Plan
from pipeline.runtime.exchange import Exchange, Sizes
from pipeline.runtime.scratch import Scratch
from transforms.user import UserFunction


@dataclass(frozen=True)
class Context:
    """A plan, and where and at what scale to carry it out.

    Attributes:
        function: The user's `preprocessing_fn`, if there is one to fit.
        workers: How many tasks can run at once, as far as the launcher knows.
        warnings: What the launcher has found, for the manifest.
        shared_graph: Holds each worker's one loaded copy of the graph.
    """

    plan: Plan
    fingerprints: Fingerprints
    staging: Staging
    exchange: Exchange
    function: UserFunction | None = None
    workers: int = 1
    warnings: tuple[str, ...] = ()
    shared_graph: Shared = field(default_factory=Shared)

    @property
    def scratch(self) -> Scratch:
        """Where data waits between steps."""
        return self.exchange.scratch

    @property
    def sizes(self) -> Sizes:
        """The sizes of blocks, buckets and shards."""
        return self.exchange.sizes
