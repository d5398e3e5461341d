"""An output as a training job uses it. `pipeline.Dataset` adds what needs Beam."""

import html
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pipeline.dataset.files import Files
from pipeline.dataset.load import loading
from pipeline.dataset.load.numpy_batches import NumpyBatches
from pipeline.dataset.serve import exporting, predictions, transforming
from pipeline.errors import ConfigError
from pipeline.output.summary import summary
from transforms.columns.tensors import Lists
from transforms.lazy import Tensor, tf


class OpenedOutput:
    """A finished output, on a disk or on an object store.

    Wrong arguments raise a `ConfigError`, and absent or damaged data a `DataError`.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        self._files = Files(self.path if "://" in self.path else os.path.abspath(self.path))
        if "://" not in self.path:
            _ = self._files.manifest

    def __repr__(self) -> str:
        return f"Dataset({self.path!r})"

    def _repr_html_(self) -> str:
        """A notebook shows the summary that a run prints."""
        return f"<pre>{html.escape(summary(self._files.manifest, self.path))}</pre>"

    @property
    def manifest(self) -> dict[str, Any]:
        """What `manifest.json` holds: counts, shards, features and fitted values."""
        return self._files.manifest_json

    @property
    def class_names(self) -> Any:
        """The label's class names, by id.

        For a list of labels, it is a dict with the names of each label that has classes.
        """
        labels = self._files.manifest.targets.labels
        numbered = [label for label in labels if not self._files.numbering_advice(label)]
        return self._by_label(self._classes(numbered))

    @property
    def class_weights(self) -> Any:
        """Weights by id that balance train's classes, for `model.fit(class_weight=...)`.

        For a list of labels, it is a dict of such weights.
        """
        entries = {label.feature: label for label in self._files.manifest.labels}
        weights = {
            label: {
                index: entries[label].class_weights.get(name, 1.0)
                for index, name in enumerate(names)
            }
            for label, names in self._classes(list(entries)).items()
        }
        return self._by_label(weights)

    def vocabulary_size(self, feature: str) -> int:
        """Returns how many ids a feature has, which is an embedding's `input_dim`."""
        size = self._files.feature(feature).fitted.get("size")
        if size is None:
            raise ConfigError(f"{feature!r} holds no ids.")
        return int(size)

    def load(
        self,
        split: str = "train",
        batch_size: int | None = None,
        *,
        features: Sequence[str] | None = None,
        shuffle: bool | None = None,
        seed: int = 0,
        epochs: int | None = 1,
        drop_remainder: bool = False,
        worker: tuple[int, int] = (0, 1),
        pad: bool = False,
        bucket: bool = False,
        tokens_per_batch: int | None = None,
        pack: int | Mapping[str, int] | None = None,
        seq2seq: tuple[str, str] | None = None,
        word_dropout: float = 0.0,
        ctc: str | None = None,
        time_major: bool = False,
    ) -> Tensor:
        """Returns a `tf.data.Dataset` of (features, label) pairs, or of features without a label.

        A list of labels comes as a dict. A `weight` makes it (features, label, weight).
        With boxes it is (images, {"boxes": ..., "labels": ...}), unless `features` are chosen.

        Args:
            batch_size: None gives single records.
            features: The features to parse. By default all.
            shuffle: By default train is shuffled, differently in each epoch, and no other split.
            epochs: None repeats for ever.
            worker: This training worker's index, and the number of workers. Each worker gets its
                own records, and all get equally many batches.
            pad: Whether lists come padded with a `NAME_length`, instead of ragged.
            bucket: Whether to batch records of similar lengths, padded.
            tokens_per_batch: Turns on bucketing, and limits each padded list in a batch to this
                many entries.
            pack: The length of rows to pack the lists into, or such a length for each list.
            seq2seq: A source and a target feature. The dataset is (inputs, target, loss weights).
            word_dropout: The share of the decoder's input that is replaced by the unknown id.
            ctc: The feature of frames that the label transcribes. Both get lengths, and the label
                is padded with -1.
            time_major: Whether those frames are [time, batch, ...].
        """
        arguments = {name: value for name, value in locals().items() if name != "self"}
        return loading.Loader(self._files, loading.Request(**arguments)).dataset()

    def numpy(
        self, split: str = "train", batch_size: int | None = None, **options: Any
    ) -> NumpyBatches:
        """Returns the batches of `load` as NumPy arrays, lists padded, for JAX and PyTorch.

        They can be iterated again, as the dataset of `load` can.
        """
        dataset = self.load(split, batch_size, **{"pad": True, **options})
        return NumpyBatches(dataset, self._files, split)

    def transform(self, rows: Any) -> dict[str, np.ndarray]:
        """Returns the features of raw rows. A label is included only if every row has it.

        Args:
            rows: A list of dicts, or a pandas, Polars or Arrow table.
        """
        return transforming.transform(self._files, rows)

    def inverse(self, feature: str, values: ArrayLike) -> np.ndarray:
        """Returns stored or predicted values as class names, words or numbers in real units."""
        pad_id = self._files.feature(feature).fitted.get("pad_id")
        with self._files.unreplaced():
            result = predictions.invert(self._files, feature, _as_tensor(values, pad_id))
        if isinstance(result, tf.RaggedTensor):
            return Lists(_as_numpy(result.values), result.row_splits.numpy()).rows()
        return _as_numpy(result)

    def export(
        self, model: Any, path: str | os.PathLike[str], from_logits: bool | None = None
    ) -> None:
        """Saves the graph and a Keras model as one SavedModel: raw rows in, predictions out.

        Args:
            model: With None, the SavedModel returns the features.
            from_logits: Whether a classifier gives logits. By default its last layer tells.
        """
        with self._files.unreplaced():
            exporting.export(self._files, model, os.fspath(path), from_logits=from_logits)

    def _classes(self, labels: Sequence[str]) -> dict[str, list[str]]:
        return {label: names for label in labels if (names := self._files.classes(label))}

    def _by_label(self, by_label: dict[str, Any]) -> Any:
        targets = self._files.manifest.targets
        if not by_label:
            advice = "".join(map(self._files.numbering_advice, targets.labels[:1]))
            raise ConfigError(f"The label has no classes that are numbered from 0.{advice}")
        return by_label if targets.is_list else by_label[targets.labels[0]]


def _as_numpy(values: Tensor) -> np.ndarray:
    if values.dtype != tf.string:
        return np.asarray(values)
    return np.strings.decode(np.asarray(values.numpy(), np.bytes_), "utf-8", "replace")


def _as_tensor(values: Any, pad_id: int | None) -> Tensor:
    """Returns values as a dense tensor. Lists of unequal length are padded, by default with 0."""
    if not tf.is_tensor(values):
        try:
            values = tf.constant(np.array(np.asarray(values).tolist()))
        except ValueError:
            values = tf.ragged.constant([np.asarray(row).tolist() for row in values])
    return values.to_tensor(pad_id) if isinstance(values, tf.RaggedTensor) else values
