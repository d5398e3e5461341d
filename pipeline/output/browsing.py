"""Reads records for people to look at: those of an output, or of any TFRecord files."""

import itertools
from collections.abc import Iterator, Sequence

import pyarrow as pa

from pipeline.output.manifest import Manifest
from pipeline.records import tfrecord
from pipeline.runtime import storage
from transforms.columns.tensors import Values, to_numpy
from transforms.features.stored import decoded
from transforms.lazy import tf

_BATCH = 256


def serialized(paths: Sequence[str]) -> Iterator[bytes]:
    """Yields the records of files, whose first bytes tell whether they are compressed."""
    for path in paths:
        with storage.open_file(path) as file:
            head = file.read(12)
            file.seek(0)
            # Arrow's gzip codec reads zlib streams too.
            is_compressed = not tfrecord.is_header(head) and head.startswith((b"\x1f\x8b", b"x"))
            yield from tfrecord.read(
                pa.CompressedInputStream(file, "gzip") if is_compressed else file, path
            )


def stored(
    folder: str, manifest: Manifest, split: str, limit: int
) -> Iterator[tuple[dict[str, Values], int]]:
    """Yields a split's first features in batches, each with its size. Images stay encoded."""
    shards, features = manifest.splits[split].shards, manifest.features
    without_files = {name: feature for name, feature in features.items() if not feature.is_file}
    paths = [storage.join(folder, shard.path) for shard in shards]
    records = itertools.islice(serialized(paths), limit)
    while batch := list(itertools.islice(records, _BATCH)):
        parsed = decoded(manifest.encoding.parse(tf.constant(batch), features), without_files)
        yield {name: to_numpy(parsed[name]) for name in features}, len(batch)
