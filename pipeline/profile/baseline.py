"""What train looked like, and warnings on new data that has moved away from that."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from pipeline.plan import Plan
from pipeline.profile.distributions import distribution_of, drift
from pipeline.profile.sample import Sample
from transforms.ops.vocabulary import FIRST_ID, MISSING_ID, UNKNOWN_ID

Baseline = dict[str, dict[str, Any]]
"""Train's `columns` as distributions, and the `unknown` rates on other rows, for later runs."""

Features = Mapping[str, Mapping[str, Any]]

_UNKNOWN_RISE = 0.05


def baseline_of(samples: Mapping[str, Sample], features: Features, plan: Plan) -> Baseline:
    train = samples.get(plan.train) or next(iter(samples.values()))
    held_out = [one for one in samples.values() if one is not train] or [train]
    rates = {name: unknown_rate(held_out, name, feature) for name, feature in features.items()}
    return {
        "columns": {name: distribution_of(values) for name, values in train.columns.items()},
        "unknown": {name: rate[0] for name, rate in rates.items() if rate},
    }


def unknown_rate(
    samples: list[Sample], name: str, feature: Mapping[str, Any]
) -> tuple[float, int] | None:
    """Returns the share of a vocabulary's inputs that it lacks, and how many there were."""
    fitted = feature["fitted"]
    if "size" not in fitted or not fitted.keys() & {"tokens", "unknown_id"}:
        return None
    if feature["ops"][-1] == "multi_hot":
        return None
    ids = np.concatenate([sample.items(name) for sample in samples])
    if feature["ops"][-1] == "one_hot":
        ids = ids.argmax(axis=-1)
    unknown = ids == fitted.get("unknown_id", UNKNOWN_ID)
    if "tokens" in fitted:
        unknown |= (ids >= FIRST_ID + fitted["tokens"]) & (ids < fitted.get("start_id", 2**62))
    count = int((unknown | (ids != MISSING_ID)).sum())
    return (float(unknown.sum() / count), count) if count else None


def since(earlier: Baseline, samples: Mapping[str, Sample], features: Features) -> Iterator[str]:
    """Compares new data with that on which its graph was fitted."""
    largest = max(samples.values(), key=lambda sample: sample.rows)
    for name, values in largest.columns.items():
        if gap := drift(earlier["columns"][name], values) if name in earlier["columns"] else 0:
            yield (
                f"Column {name!r} has drifted from the data that the graph was fitted on, by about"
                f" {gap:.0%} of its values. Check its source and units, or fit again."
            )
    for name, before in earlier["unknown"].items():
        if name in features and (found := unknown_rate([*samples.values()], name, features[name])):
            rate, count = found
            if rate > before + _UNKNOWN_RISE + 1 / np.sqrt(count):
                yield (
                    f"About {rate:.0%} of the values of {name!r} are unknown to its vocabulary, up"
                    f" from {before:.0%}. Fit again to learn them."
                )
