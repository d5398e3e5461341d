"""What every stage is told about its job."""

from dataclasses import dataclass, field, replace

from apache_beam.utils.shared import Shared

from pipeline.findings import Finding
from pipeline.output.manifest import Fingerprints
from pipeline.output.publishing.cache import Cache
from pipeline.output.publishing.staging import Staging
from pipeline.planning.inference.resolved import Inferred
from pipeline.planning.plan import Plan
from pipeline.planning.precision import Precision
from pipeline.runtime.exchange import Exchange, Sizes
from pipeline.runtime.scratch import Scratch
from transforms.column_types.raw_column import inputs_for
from transforms.user import UserFunction


@dataclass(frozen=True)
class Context:
    """A plan, and where and at what scale to carry it out.

    Attributes:
        function: The user's `preprocessing_fn`, if there is one to fit.
        workers: How many tasks can run at once, as far as the launcher knows.
        warnings: What the launcher has found, for the manifest.
        findings: Those of the launcher that the config allows.
        inferred: What inference has chosen that the job must still hold against all rows.
        cache: Where to keep Prepare's result for other runs, if anywhere.
        shared_graph: Holds each worker's one loaded copy of the graph.
    """

    plan: Plan
    fingerprints: Fingerprints
    staging: Staging
    exchange: Exchange
    function: UserFunction | None = None
    workers: int = 1
    warnings: tuple[str, ...] = ()
    cache: Cache | None = None
    findings: tuple[Finding, ...] = ()
    inferred: Inferred = field(default_factory=Inferred)
    shared_graph: Shared = field(default_factory=Shared)

    @property
    def scratch(self) -> Scratch:
        """Where data waits between steps."""
        return self.exchange.scratch

    @property
    def sizes(self) -> Sizes:
        """The sizes of blocks, buckets and shards."""
        return self.exchange.sizes

    @property
    def kept_columns(self) -> list[str]:
        """The columns that Prepare hands on. For a cache, it keeps those that others may need."""
        keys = [column for column in inputs_for(self.plan.lookup_keys) if not column.type.is_text]
        names = [column.name for column in [*self.plan.inputs, *keys]]
        return list(dict.fromkeys([*names, *(self.plan.plain_columns if self.cache else ())]))

    @property
    def earlier_rows(self) -> int:
        """How many rows the output has, if the job appends to it."""
        return self.staging.append.earlier_rows if self.staging.append else 0

    def with_precision(self, precision: Precision) -> "Context":
        """Returns it with the plan of the saved graph."""
        return replace(self, plan=self.plan.with_precision(precision))
