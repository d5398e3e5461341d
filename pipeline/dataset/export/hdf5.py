"""Writes splits as plain HDF5 data sets, with the list files that Caffe's data layer reads."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.dataset.export.base import Export
from pipeline.dataset.files import Files
from pipeline.dataset.opened import OpenedOutput
from pipeline.errors import ConfigError
from pipeline.output.manifest import Manifest, SplitEntry
from pipeline.records.targets import Targets
from transforms.features.stored import StoredFeature, pad_ids

_FILE_VALUES = 2**25
"""Readers load a file whole, and Caffe refuses a data set of 2 GB."""


class Hdf5Export(Export):
    """Writes padded batches of the numeric features, where other exports write records."""

    options = ("ctc", "time_major")

    def __init__(self, files: Files, ctc: str | None = None, time_major: bool = False) -> None:
        super().__init__(files)
        features = self.manifest.features
        self._ctc, self._time_major = ctc or _frames_of(self.manifest), time_major
        self._numeric = [name for name, feature in features.items() if _is_numeric(feature)]
        if not self._numeric or not set(self.manifest.targets.labels) <= set(self._numeric):
            raise ConfigError("HDF5 is for numbers. Give the strings an op such as `vocabulary`.")
        self._longest, self._pad_ids = _longest(self.manifest), pad_ids(features)

    def notes(self, folder: Path) -> list[str]:
        notes = []
        if any(map(str.isspace, str(folder.absolute()))):
            notes.append(
                "The folder's path has a space, at which Caffe would cut the lines of a list file."
            )
        if left_out := [name for name in self.manifest.features if name not in self._numeric]:
            notes.append(f"Left out, as they are strings: {', '.join(left_out)}")
        return notes

    def write_splits(self, splits: dict[str, SplitEntry], staging: Path, folder: Path) -> list[str]:
        data = OpenedOutput(self.files.folder)
        return [self._write_split(data, split, staging, folder) for split in splits]

    def _write_split(self, data: OpenedOutput, split: str, staging: Path, folder: Path) -> str:
        features = self.manifest.features
        width = sum(_width(features[name], self._longest.get(name, 1)) for name in self._numeric)
        batches = data.numpy(
            split,
            max(_FILE_VALUES // width, 1),
            features=self._numeric,
            shuffle=False,
            ctc=self._ctc,
            time_major=self._time_major,
        )
        paths = []
        for index, batch in enumerate(batches):
            paths.append((folder / f"{split}-{index:05}.h5").absolute())
            (staging / paths[-1].name).write_bytes(self._file_of(batch))
        (staging / f"{split}.txt").write_text("".join(f"{path}\n" for path in paths))
        return f"{folder / split}.txt lists {len(paths):,} HDF5 file{'s' if paths[1:] else ''}."

    def _file_of(self, batch: Any) -> memoryview:
        """Makes a file in memory, because h5py can crash on a full disk."""
        import h5py

        arrays = _by_name(batch, self.manifest.targets)
        with h5py.File(content := io.BytesIO(), "w") as file:
            for key, name in _dataset_names(list(arrays)).items():
                file[key] = self._padded(name, arrays[name])
        return content.getbuffer()

    def _padded(self, name: str, values: np.ndarray) -> np.ndarray:
        manifest, ctc = self.manifest, self._ctc
        owner = ctc if ctc and name == f"{ctc}_start" else name
        is_mask = name == "mask" and name not in manifest.features
        length = max(self._longest.values()) if is_mask else self._longest.get(owner)
        axis = 0 if self._time_major and owner == ctc else 1
        pads_with_minus_one = name in manifest.targets.labels and (
            ctc or manifest.encoding.is_ranking
        )
        return _plain(
            values, length, axis, -1 if pads_with_minus_one else self._pad_ids.get(name, 0)
        )


def _frames_of(manifest: Manifest) -> str | None:
    """Returns the feature of frames, if the output can only be meant for sequence labelling."""
    if manifest.lists_labels or not manifest.labels:
        return None
    label = manifest.features[manifest.labels[0].feature]
    frames = [name for name, feature in manifest.features.items() if len(feature.shape) > 1]
    is_transcript = label.dtype == "int64" and len(label.shape) == 1
    is_per_step = label.steps and any(
        split.rows != split.records for split in manifest.splits.values()
    )
    return frames[0] if is_transcript and not is_per_step and len(frames) == 1 else None


def _dataset_names(features: Sequence[str]) -> dict[str, str]:
    """Maps each HDF5 name to its feature. In HDF5 a slash makes a group, and `.` is the root."""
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
    """Returns the greatest length of each list feature, over all splits.

    All the files in a list file must have the same shapes, so lists are padded to this length.
    """
    longest: dict[str, int] = {}
    for split in manifest.splits.values():
        for name, histogram in split.lengths.items():
            if manifest.features[name].shape[0] is None:
                longest[name] = max(longest.get(name, 0), histogram[-1][0])
    return longest


def _width(feature: StoredFeature, longest: int) -> int:
    return math.prod(size or max(longest, 1) for size in feature.decoded_shape)


def _plain(values: np.ndarray, length: int | None, axis: int, filler: int) -> np.ndarray:
    """Returns values padded to `length` along `axis`, with bools as uint8.

    h5py would make an enum of bools, which Caffe-style readers refuse.
    """
    values = values.astype(np.uint8) if values.dtype == bool else values
    if length is None:
        return values
    widths = [
        (0, length - size if dimension == axis else 0)
        for dimension, size in enumerate(values.shape)
    ]
    return np.pad(values, widths, constant_values=filler)
