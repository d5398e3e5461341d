"""Finds outputs of a user's function that take a missing int, the smallest int64, for a number."""

from collections.abc import Collection, Iterator

from pipeline.config import rendering
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.plan.plan import Plan
from transforms.features.stored import StoredFeatures
from transforms.graph.loading import SavedGraph


def in_function(
    plan: Plan, graph: SavedGraph, features: StoredFeatures, with_gaps: Collection[str]
) -> Iterator[Finding]:
    """Yields a stop for each column with gaps that an output reads and never tests."""
    filters = rendering.settings_of(plan.config).get("filters", [])
    for name in sorted(graph.inputs.keys() & set(with_gaps)):
        untested = graph.outputs_without_test_of(name)
        if outputs := [key for key in untested if key in features and not features[key].columns]:
            required = advice.setting("filters", [*filters, {"column": name, "required": True}])
            yield Finding(
                "missing_int",
                f"Column {name!r} has missing values, which your function gets as the smallest"
                f" int64, and takes for numbers in {advice.listed(outputs)}. Replace them there,"
                " as with `tf.where(x == tf.int64.min, tf.zeros_like(x), x)`.",
                {"To leave those rows out": required},
                (name,),
            )
