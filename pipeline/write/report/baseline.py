"""Describes the train split as a baseline, and warns of new data that has drifted from it."""

from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.config.uses import Role
from pipeline.messages.findings import Finding
from pipeline.output.manifest import Baseline
from pipeline.plan.plan import Plan
from pipeline.write.report.distributions import change_of_scale, distribution_of, drift, far_outside
from pipeline.write.report.sample import Samples, SplitSample, train_of
from transforms.features.stored import StoredFeature, StoredFeatures
from transforms.ops.interfaces import Reportable

_UNKNOWN_RISE = 0.05


def baseline_of(samples: Samples, features: StoredFeatures, plan: Plan) -> Baseline:
    """Returns the column distributions and unknown rates that later runs compare against."""
    train = train_of(samples, plan)
    held_out = [sample for sample in samples.values() if sample is not train] or [train]
    rates = {name: unknown_rate(held_out, name, feature) for name, feature in features.items()}
    return Baseline(
        columns={name: distribution_of(values) for name, values in train.columns.items()},
        unknown={name: rate[0] for name, rate in rates.items() if rate},
    )


def unknown_rate(
    samples: Sequence[SplitSample], name: str, feature: StoredFeature
) -> tuple[float, int] | None:
    """Returns the share of a feature's values that its vocabulary lacks, and the value count.

    Returns None if the feature has no vocabulary, or if there is nothing to count.
    """
    ops = feature.fitted_ops(name) if "size" in feature.fitted else []
    if not ops or ops[-1][0].on_lists == "whole":  # A vector for a whole list has lost the counts.
        return None
    stored, last_op = np.concatenate([sample.items(name) for sample in samples]), ops[-1][0]
    ids = last_op.ids_in(stored) if isinstance(last_op, Reportable) else stored
    for op, fitted in reversed(ops):
        if isinstance(op, Reportable) and (counted := op.count_unknown(ids, fitted)):
            unknown, count = counted
            return (unknown / count, count) if count else None
    return None


def since(
    earlier: Baseline, samples: Samples, features: StoredFeatures, plan: Plan
) -> Iterator[Finding]:
    """Warns where new data differs from the data that the graph was fitted on.

    Times always do, and so do counts and sums of all earlier rows.
    """
    histories = plan.config.history.items()
    growing = {name for name, history in histories if history.grows}
    growing.update(plan.config.columns_for(Role.TIME))
    largest = max(samples.values(), key=lambda sample: sample.rows)
    for name, values in largest.columns.items():
        if name not in earlier.columns or name in growing or plan.columns[name].type.is_time:
            continue
        if factor := change_of_scale(earlier.columns[name], values):
            extent = f"to about {factor:.3g} times its earlier values"
        elif gap := drift(earlier.columns[name], values):
            extent = f"by about {gap:.0%} of its values"
        elif beyond := far_outside(earlier.columns[name], values):
            extent = f"with {beyond:.0%} of its values far outside their earlier range"
        else:
            continue
        yield Finding(
            "drift",
            f"Column {name!r} has drifted from the data that the graph was fitted on, {extent}."
            " Check its source and units, or fit again.",
            columns=(name,),
        )
    for name, before in earlier.unknown.items():
        measured = (
            unknown_rate([*samples.values()], name, features[name]) if name in features else None
        )
        rate, count = measured or (0, 1)
        if rate > before + _UNKNOWN_RISE + 1 / np.sqrt(count):
            yield Finding(
                "unknown_values",
                f"About {rate:.0%} of the values of {name!r} are unknown to its vocabulary, up"
                f" from {before:.0%}. Fit again to learn them.",
                columns=(name,),
            )
