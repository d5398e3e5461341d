"""Writes splits as plain HDF5 data sets, with the list files that Caffe's data layer reads."""

import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.dataset import Dataset
from pipeline.dataset.exports.base import whole_or_absent
from pipeline.errors import ConfigError
from pipeline.output.manifest import Manifest
from pipeline.targets import Targets
from transforms.stored import StoredFeature, pad_ids

_FILE_VALUES = 2**25
"""Readers load a file whole, and Caffe refuses a data set of 2 GB."""


def export(
    data: Dataset, manifest: Manifest, folder: Path, ctc: str | None, *, time_major: bool
) -> Iterator[str]:
    """Yields lines on what it writes."""
    import h5py

    features, targets = manifest.features, manifest.targets
    numeric = [name for name, one in features.items() if _is_numeric(one)]
    if not numeric or not set(targets.labels) <= set(numeric):
        raise ConfigError("HDF5 is for numbers. Give the strings an op such as `vocabulary`.")
    if any(map(str.isspace, str(folder.absolute()))):
        yield "The folder's path has a space, at which Caffe would cut the lines of a list file."
    if left_out := [name for name in features if name not in numeric]:
        yield f"Left out, as they are strings: {', '.join(left_out)}"
    longest, padding = _longest(manifest), pad_ids(features)
    width = sum(_width(features[name], longest.get(name, 1)) for name in numeric)
    size = max(_FILE_VALUES // width, 1)

    def padded(name: str, values: np.ndarray) -> np.ndarray:
        owner = ctc if ctc and name == f"{ctc}_start" else name
        is_mask = name == "mask" and name not in features
        length = max(longest.values()) if is_mask else longest.get(owner)
        axis = 0 if time_major and owner == ctc else 1
        is_marked = name in targets.labels and (ctc or manifest.encoding.is_ranking)
        return _plain(values, length, axis, -1 if is_marked else padding.get(name, 0))

    def write(split: str, staging: Path) -> str:
        batches = data.numpy(
            split, size, features=numeric, shuffle=False, ctc=ctc, time_major=time_major
        )
        paths = []
        for index, batch in enumerate(batches):
            paths.append((folder / f"{split}-{index:05}.h5").absolute())
            # h5py can crash on a full disk, so the file is made in memory.
            with h5py.File(content := io.BytesIO(), "w") as file:
                arrays = _by_name(batch, targets)
                for key, name in _dataset_names(list(arrays)).items():
                    file[key] = padded(name, arrays[name])
            (staging / paths[-1].name).write_bytes(content.getbuffer())
        (staging / f"{split}.txt").write_text("".join(f"{path}\n" for path in paths))
        return f"{folder / split}.txt lists {len(paths):,} HDF5 file{'s' if paths[1:] else ''}."

    with whole_or_absent(folder) as staging:
        lines = [write(name, staging) for name, split in manifest.splits.items() if split.records]
    yield from lines


def frames_of(manifest: Manifest) -> str | None:
    """Returns the frames of a data set that can only be meant for sequence labelling."""
    if not manifest.label:
        return None
    label = manifest.features[manifest.label.feature]
    frames = [name for name, one in manifest.features.items() if len(one.shape) > 1]
    is_transcript = label.dtype == "int64" and len(label.shape) == 1
    is_per_step = label.steps and any(one.rows != one.records for one in manifest.splits.values())
    return frames[0] if is_transcript and not is_per_step and len(frames) == 1 else None


def _dataset_names(features: Sequence[str]) -> dict[str, str]:
    """Returns features by their names in HDF5, where a slash makes a group and `.` is the root."""
    names = {name: name for name in features if "/" not in name and name != "."}
    for feature in [name for name in features if name not in names]:
        name = feature.replace("/", "_")
        while name in names or name == ".":
            name += "_"
        names[name] = feature
    return names


def _by_name(batch: Any, targets: Targets) -> dict[str, np.ndarray]:
    """Puts the labels and the weight back among a loaded batch's features."""
    if not targets.labels:
        return batch
    features, labels, *weights = batch
    values = [labels[name] for name in targets.labels] if targets.is_list else [labels]
    return features | dict(zip(targets.names, [*values, *weights], strict=True))


def _is_numeric(feature: StoredFeature) -> bool:
    return feature.dtype != "string" or feature.decoded_shape != feature.shape


def _longest(manifest: Manifest) -> dict[str, int]:
    """Every file of a list must have the same shapes, so lists are padded to the longest of all."""
    longest: dict[str, int] = {}
    for split in manifest.splits.values():
        for name, histogram in split.lengths.items():
            if manifest.features[name].shape[0] is None:
                longest[name] = max(longest.get(name, 0), histogram[-1][0])
    return longest


def _width(feature: StoredFeature, longest: int) -> int:
    return math.prod(size or max(longest, 1) for size in feature.decoded_shape)


def _plain(values: np.ndarray, length: int | None, axis: int, filler: int) -> np.ndarray:
    """h5py would make an enum of bools, which Caffe-style readers refuse."""
    values = values.astype(np.uint8) if values.dtype == bool else values
    if length is None:
        return values
    widths = [(0, length - size if at == axis else 0) for at, size in enumerate(values.shape)]
    return np.pad(values, widths, constant_values=filler)
