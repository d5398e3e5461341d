"""Builds the tf.data pipeline that `Dataset.load` returns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pipeline.dataset import forks
from pipeline.dataset.detection import Detection
from pipeline.dataset.files import Files
from pipeline.dataset.load import bucketing, packing, padding, shuffling, workers
from pipeline.dataset.load.reading import SerializedRecords
from pipeline.dataset.load.seq2seq import Seq2Seq, as_triple
from pipeline.errors import ConfigError, DataError
from pipeline.records.targets import Targets
from transforms.features.stored import StoredFeature, StoredFeatures, decoded, pad_ids
from transforms.lazy import Tensor, tf
from transforms.ops.labels import IGNORED_CLASS

_PARSE_RECORDS, _ENDLESS = 256, -1


@dataclass(frozen=True)
class Request:
    """The arguments of `Dataset.load`."""

    split: str
    batch_size: int | None
    features: Sequence[str] | None
    shuffle: bool | None
    seed: int
    epochs: int | None
    drop_remainder: bool
    worker: tuple[int, int]
    pad: bool
    bucket: bool
    tokens_per_batch: int | None
    pack: int | Mapping[str, int] | None
    seq2seq: tuple[str, str] | None
    word_dropout: float
    ctc: str | None
    time_major: bool

    def __post_init__(self) -> None:
        for name in "batch_size", "epochs", "tokens_per_batch":
            value = getattr(self, name)
            if value is not None and value < 1:
                raise ConfigError(f"`{name}` must be at least 1, not {value}.")
        if not 0 <= self.worker[0] < self.worker[1]:
            raise ConfigError(
                f"`worker` is (index, count) with 0 <= index < count, not {self.worker}."
            )
        if self.by_length and bool(self.batch_size) == bool(self.tokens_per_batch):
            raise ConfigError("Bucketing takes either `batch_size` or `tokens_per_batch`.")
        if self.by_length + bool(self.pack) + self.drop_remainder > 1:
            raise ConfigError("Choose one of bucketing, `pack` and `drop_remainder`.")
        if not 0 <= self.word_dropout < 1 or (self.word_dropout and not self.seq2seq):
            raise ConfigError("`word_dropout` is a share below 1, and needs `seq2seq`.")
        if self.ctc and (self.pack or self.seq2seq):
            raise ConfigError("Choose one of `ctc`, `pack` and `seq2seq`.")
        if self.time_major and not (self.ctc and (self.batch_size or self.by_length)):
            raise ConfigError("`time_major` needs `ctc` and batches.")

    @property
    def by_length(self) -> bool:
        """Whether records of similar lengths are batched together."""
        return self.bucket or bool(self.tokens_per_batch)


class Loader:
    """Reads records, batches them, parses each batch, and gives it the form that was asked for."""

    def __init__(self, files: Files, request: Request) -> None:
        self._files, self._request = files, request
        self._encoding = files.manifest.encoding
        is_train = request.split == files.manifest.train_split
        self._shuffles = is_train if request.shuffle is None else request.shuffle
        pair = request.seq2seq
        self._view = Seq2Seq(files, pair, request.word_dropout) if pair else None
        self._targets = Targets() if request.seq2seq or request.pack else files.manifest.targets
        chosen = [request.features] if isinstance(request.features, str) else request.features
        self._detection = None if chosen else Detection.of(files.manifest)
        names = [
            *(request.seq2seq or chosen or files.manifest.features),
            request.ctc,
            *self._targets.names,
        ]
        self._features = {name: files.feature(name) for name in names if name}
        labels = (name for name in files.manifest.targets.labels if name in self._features)
        of_classes = [name for name in labels if _holds_classes(self._features[name])]
        self._pad_ids = dict.fromkeys(of_classes, IGNORED_CLASS) | pad_ids(self._features)
        if self._view:
            self._pad_ids = self._view.renamed(self._pad_ids)
        lengths = files.split(request.split).lengths
        self._lengths = {
            name: lengths.get(name, [[0, 0]])
            for name, feature in self._features.items()
            if feature.is_ragged and not feature.sparse
        }
        if request.ctc:
            self._check_ctc(request.ctc)
        if (request.by_length or request.pack) and not self._lengths:
            raise ConfigError("Bucketing and packing need a feature that is a list of any length.")

    def dataset(self) -> Tensor:
        """Returns the `tf.data.Dataset` that the request describes."""
        forks.check_runtime()
        request = self._request
        # How many batches some records make is known only once they are read. So all workers read
        # all records, in one order, and take turns.
        takes_turns = bool(request.pack or request.by_length)
        worker = (0, 1) if takes_turns else request.worker
        records = SerializedRecords(self._files, request.split, worker)

        if not (takes_turns or self._count(records)):
            whose = " for each worker" if worker[1] > 1 else ""
            raise DataError(
                f"The split {request.split!r} has too few records for one batch:"
                f" {min(records.counts):,}{whose}, and the batch size is"
                f" {request.batch_size or 1:,}. Lower it, or leave out `drop_remainder`."
            )

        def epoch(seed: Tensor) -> Tensor:
            serialized = records.shuffled(seed) if self._shuffles else records.in_order()
            if request.pack:
                return self._packed(serialized, seed)
            if request.by_length:
                return self._bucketed(serialized, seed)
            return self._plain(serialized, records, seed)

        dataset = shuffling.epoch_seeds(request.seed).take(request.epochs or -1).flat_map(epoch)
        if not (request.epochs and takes_turns):
            count = self._count(records) * request.epochs if request.epochs else _ENDLESS
            dataset = dataset.apply(tf.data.experimental.assert_cardinality(count))
        # A distribution strategy divides the batches among its workers, unless `worker` has.
        options, policies = tf.data.Options(), tf.data.experimental.AutoShardPolicy
        is_divided = request.worker[1] > 1
        options.experimental_distribute.auto_shard_policy = (
            policies.OFF if is_divided else policies.DATA
        )
        return dataset.prefetch(tf.data.AUTOTUNE).with_options(options)

    def _count(self, records: SerializedRecords) -> int:
        """Returns how many elements a plain epoch has. For batches, all workers agree."""
        size = self._request.batch_size
        if self._request.drop_remainder:
            return min(records.counts) // (size or 1)
        return math.ceil(max(records.counts) / size) if size else records.count

    def _plain(self, serialized: Tensor, records: SerializedRecords, seed: Tensor) -> Tensor:
        size, drop = self._request.batch_size, self._request.drop_remainder
        count = self._count(records)
        if size:
            more = 0 if drop else count - math.ceil(records.count / size)
            batches = workers.with_more_batches(serialized.batch(size, drop), more)
            return self._parsed(batches.take(count) if drop else batches, self._formed, seed)
        has_files = any(feature.is_file for feature in self._features.values())
        batches = (serialized.take(count) if drop else serialized).batch(
            1 if self._pads or has_files else _PARSE_RECORDS
        )
        parsed = self._parsed(batches, self._formed, seed)
        # TensorFlow's `unbatch` crashes on a list of strings that is padded to none.
        return parsed.map(_only_record) if self._pads else parsed.unbatch()

    def _bucketed(self, serialized: Tensor, seed: Tensor) -> Tensor:
        size, budget = self._request.batch_size, self._request.tokens_per_batch
        lists = {name: self._features[name] for name in self._lengths}

        def lengths_of(batch: Tensor) -> dict[str, Tensor]:
            parsed = self._encoding.parse(batch, lists)
            return {name: ragged.row_lengths() for name, ragged in parsed.items()}

        def size_for(longest: Tensor) -> Tensor:
            if size:
                return tf.ones_like(longest) * size
            return tf.maximum(budget // (longest + bool(self._view)), 1)

        batches = bucketing.batches(serialized, lengths_of, self._lengths, size_for)
        return self._parsed(workers.own_batches(batches, self._request.worker), self._formed, seed)

    def _packed(self, serialized: Tensor, seed: Tensor) -> Tensor:
        pack, view = self._request.pack, self._view
        widths = {
            name: pack.get(name) or pack.get(self._features[name].beside or "", 0)
            if isinstance(pack, Mapping)
            else pack or 0
            for name in self._lengths
        }
        for name, histogram in self._lengths.items():
            longest = histogram[-1][0] + (view.growth if view and name == view.target else 0)
            if longest > widths[name]:
                raise ConfigError(
                    f"{name!r} has a record of {longest:,} tokens, and `pack` gives it"
                    f" {widths[name]:,}. Raise that, or build with a `max_length`."
                )
        if view:
            widths = view.renamed(widths)

        def packed(features: dict[str, Tensor]) -> Tensor:
            rows = packing.pack({name: features[name] for name in widths}, widths, self._pad_ids)
            return as_triple(rows) if view else self._without_repeats(rows)

        rows = self._parsed(serialized.batch(packing.POOL), packed, seed).unbatch()
        if self._shuffles:  # A pool comes longest first.
            rows = shuffling.within_blocks(rows, packing.POOL, seed)
        size = self._request.batch_size
        batches = workers.own_rows(rows, size or 1, self._request.worker)
        return batches if size else batches.unbatch()

    def _parsed(self, batches: Tensor, finish: Tensor, seed: Tensor) -> Tensor:
        view = self._view
        if not view:
            return batches.map(
                lambda batch: finish(self._parse(batch, self._features)), tf.data.AUTOTUNE
            )
        return batches.enumerate().map(
            lambda number, batch: finish(
                view.lists(self._parse(batch, self._features), seed + number)
            ),
            tf.data.AUTOTUNE,
        )

    def _parse(self, batch: Tensor, features: StoredFeatures) -> dict[str, Tensor]:
        return decoded(self._encoding.parse(batch, features), features)

    @property
    def _pads(self) -> bool:
        request = self._request
        return any(
            [
                request.pad,
                request.by_length,
                self._view,
                request.ctc,
                self._encoding.is_ranking,
                self._detection,
            ]
        )

    def _formed(self, features: dict[str, Tensor]) -> Tensor:
        request, targets = self._request, self._targets
        label = targets.only_label
        if self._detection:
            return self._detection.batch(features)
        if request.ctc and label:
            features = padding.frames_and_labels(
                features, request.ctc, label, self._pad_ids, time_major=request.time_major
            )
        elif self._encoding.is_ranking:
            items = [name for name, feature in self._features.items() if feature.steps]
            features = padding.ranking_lists(features, targets.labels, items, self._pad_ids)
        elif self._pads:
            features = self._without_repeats(padding.padded(features, self._pad_ids))
        if self._view:
            return as_triple(features)
        if not targets.labels:
            return features
        labels = {name: features.pop(name) for name in targets.labels}
        pair = features, labels if targets.is_list else labels[targets.labels[0]]
        if not targets.weight:
            return pair
        if f"{targets.weight}_length" not in self._features:
            features.pop(f"{targets.weight}_length", None)
        return *pair, features.pop(targets.weight)

    def _without_repeats(self, features: dict[str, Tensor]) -> dict[str, Tensor]:
        """Drops the lengths, segment ids and positions that repeat those of another list.

        A list such as a loss mask shares all three with the tokens that it is `beside`.
        """
        features_read = self._features
        lists = [name for name, stored in features_read.items() if stored.beside in features_read]
        suffixes = "length", "segment_ids", "positions"
        repeats = {f"{name}_{suffix}" for name in lists for suffix in suffixes} - set(features_read)
        return {name: values for name, values in features.items() if name not in repeats}

    def _check_ctc(self, frames: str) -> None:
        feature = self._files.feature(frames)
        if not feature.shape or feature.dtype == "string":
            raise ConfigError(f"`ctc` takes a sequence of numbers, and {frames!r} is not one.")
        label = self._features.get(self._targets.only_label or "")
        if not label or label.dtype != "int64" or len(label.shape) != 1:
            raise ConfigError("`ctc` needs one label that is a list of ids. See `label.ordered`.")


def _holds_classes(label: StoredFeature) -> bool:
    return label.dtype == "int64" and not label.raw_type


def _only_record(*batch: Tensor) -> Tensor:
    """Takes the record out of a batch of one."""
    record = tf.nest.map_structure(lambda values: values[0], batch)
    return record if len(record) > 1 else record[0]
