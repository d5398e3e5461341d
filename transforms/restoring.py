"""Turns what a record can hold into what a model takes. Loading and serving both end here."""

import functools
from collections.abc import Mapping
from typing import Any

from transforms.lazy import Tensor, tf
from transforms.ops.image import pixels


def restored(
    values: Mapping[str, Tensor], features: Mapping[str, Mapping[str, Any]]
) -> dict[str, Tensor]:
    """Makes float64 of bit patterns and pixels of images. `features` is as in the manifest."""
    return {
        name: tf.ragged.map_flat_values(functools.partial(_restore, features[name]), one)
        if "raw_type" in features.get(name, ())
        else one
        for name, one in values.items()
    }


def _restore(feature: Mapping[str, Any], values: Tensor) -> Tensor:
    if feature["raw_type"] == "float64":
        return tf.bitcast(values, tf.float64)
    return pixels(values, feature["fitted"]) if feature["fitted"] else values
