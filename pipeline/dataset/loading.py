"""Builds the tf.data pipeline that `Dataset.load` returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.dataset import reading
from pipeline.dataset.files import Files
from pipeline.errors import ConfigError, DataError
from pipeline.records import parsing
from transforms.lazy import Tensor, tf

_PARSE_RECORDS = 256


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

    def __post_init__(self) -> None:
        for name in "batch_size", "epochs":
            if (value := getattr(self, name)) is not None and value < 1:
                raise ConfigError(f"`{name}` must be at least 1, not {value}.")


def load(files: Files, request: Request) -> Tensor:
    is_train = request.split == files.manifest["train_split"]
    shuffle = is_train if request.shuffle is None else request.shuffle
    records = reading.records(
        files, request.split, request.worker, request.seed if shuffle else None
    )
    dataset = _batches(files, records, request)
    if request.epochs != 1:
        dataset = dataset.repeat(request.epochs)
    return dataset.prefetch(tf.data.AUTOTUNE)


def _batches(files: Files, records: reading.Records, request: Request) -> Tensor:
    size, label = request.batch_size, files.label
    names = [request.features] if isinstance(request.features, str) else request.features
    names = [*(names or files.manifest["features"]), *([label] if label else [])]
    features = {name: files.feature(name) for name in names}

    def parse(batch: Tensor) -> Tensor:
        parsed = parsing.parse(batch, features)
        return (parsed, parsed.pop(label)) if label else parsed

    if size and request.drop_remainder and records.count < size:
        raise DataError(
            f"The split {request.split!r} has too few records for one batch: {records.count:,}, and"
            f" the batch size is {size:,}. Lower it, or leave out `drop_remainder`."
        )
    dataset = records.dataset.batch(size or _PARSE_RECORDS, request.drop_remainder and bool(size))
    dataset = dataset.map(parse, tf.data.AUTOTUNE)
    count = (math.floor if request.drop_remainder else math.ceil)(records.count / (size or 1))
    dataset = dataset if size else dataset.unbatch()
    return dataset.apply(tf.data.experimental.assert_cardinality(count))
