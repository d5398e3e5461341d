"""Checks an output against its manifest."""

import itertools
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from pipeline.output import layout
from pipeline.output.manifest import Manifest, ShardEntry
from pipeline.output.publish import swap
from pipeline.records import tfrecord
from pipeline.runtime import storage
from transforms.graph.loading import SavedGraph
from transforms.lazy import tf, tft

_BATCH = 512


def faults(output: str) -> Iterator[str]:
    """Yields a sentence for each thing that is wrong with an output."""
    manifest = swap.finished(output)
    if damage := list(_file_faults(output, manifest)):
        yield from damage
        return
    yield from _count_faults(manifest)
    with tempfile.TemporaryDirectory() as copy:
        for folder in layout.GRAPH_FOLDERS:
            storage.copy_tree(storage.join(output, folder), storage.join(copy, folder))
        spec = tft.TFTransformOutput(copy).transformed_feature_spec()
        graph = SavedGraph(storage.join(copy, layout.GRAPH), manifest.requires)
        outputs = {
            name: tensor for name, tensor in graph.outputs.items() if name in manifest.features
        }
        yield from _schema_faults(manifest, spec, outputs)
    for split in manifest.splits.values():
        for shard in split.shards:
            yield from _shard_faults(output, shard, manifest)


def _file_faults(output: str, manifest: Manifest) -> Iterator[str]:
    present, listed = storage.tree(output), manifest.all_files
    for path, entry in listed.items():
        if path not in present:
            yield f"{path} is missing."
        elif storage.checksum(present[path].path) != entry.sha256:
            yield f"{path} has changed: its checksum is not the manifest's."
    for path in sorted(present.keys() - listed.keys()):
        folder, _, name = path.partition("/")
        if layout.is_reserved(path) or (folder in manifest.splits and not name.startswith(".")):
            yield f"{path} is a stray file, which the manifest does not list."


def _count_faults(manifest: Manifest) -> Iterator[str]:
    rows, splits = manifest.rows, manifest.splits
    if not rows.adds_up:
        yield f"The manifest's rows do not add up: {rows}."
    if rows.written != sum(split.rows for split in splits.values()):
        yield "The rows of the manifest's splits are not the rows written."
    for name, split in splits.items():
        if split.records != sum(shard.records for shard in split.shards):
            yield f"The records of {name}'s shards do not add up to the split's."


def _schema_faults(
    manifest: Manifest, spec: Mapping[str, Any], outputs: Mapping[str, Any]
) -> Iterator[str]:
    features = manifest.features
    other_steps = {name for name, feature in features.items() if feature.steps_of}
    beside_graph = {name for name, feature in features.items() if not feature.in_graph}
    checks = ("schema", spec, other_steps), ("graph", outputs, other_steps | beside_graph)
    for source, tensors, skipped in checks:
        listed = {name: features[name].dtype for name in features.keys() - skipped}
        if listed != {name: tensors[name].dtype.name for name in tensors.keys() - skipped}:
            yield f"The {source}'s features are not the manifest's."


def _shard_faults(output: str, shard: ShardEntry, manifest: Manifest) -> Iterator[str]:
    count, compression = 0, manifest.compression
    with storage.open_file(storage.join(output, shard.path)) as file:
        content = pa.CompressedInputStream(file, compression) if compression else file
        stored = tfrecord.read(content, shard.path)
        try:
            while batch := list(itertools.islice(stored, _BATCH)):
                manifest.encoding.parse(tf.constant(batch), manifest.features)
                count += len(batch)
        except tf.errors.InvalidArgumentError:
            yield f"{shard.path} has a record that does not fit the schema."
            return
    if count != shard.records:
        yield f"{shard.path} has {count:,} records, and the manifest says {shard.records:,}."
