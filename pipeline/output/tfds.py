"""The metadata with which `tfds.builder_from_directory` opens an output."""

import json
from typing import Any

from pipeline.output.manifest import Manifest
from transforms.features.stored import StoredFeature

_FEATURES = "tensorflow_datasets.core.features"
FILES = ("dataset_info.json", "features.json")
_SHARDS = "{SPLIT}/data.tfrecords-{SHARD_X_OF_Y}"


def files(
    manifest: Manifest, file_format: str = "tfrecord", paths: str = _SHARDS
) -> dict[str, bytes]:
    """Returns the metadata files by name, or {} where TFDS would misread the records."""
    has_other_paths = manifest.appends and paths == _SHARDS
    if has_other_paths or not _is_readable(manifest):
        return {}
    splits = [
        {
            "name": name,
            "numBytes": str(split.bytes),
            "shardLengths": [str(shard.records) for shard in split.shards],
            "filepathTemplate": paths,
        }
        for name, split in manifest.splits.items()
        if split.records
    ]
    info = {"name": "recordmill", "version": "1.0.0", "fileFormat": file_format, "splits": splits}
    features = {name: _feature(feature) for name, feature in manifest.features.items()}
    schema = {
        "pythonClassName": f"{_FEATURES}.features_dict.FeaturesDict",
        "featuresDict": {"features": features},
    }
    contents = dict(zip(FILES, [info, schema], strict=True))
    return {name: json.dumps(content, indent=2).encode() for name, content in contents.items()}


def _is_readable(manifest: Manifest) -> bool:
    """Whether TFDS would read the records correctly.

    TFDS takes a slash in a name for nesting, and `all` for the union of the splits.
    """
    return (
        manifest.encoding.is_plain_example
        and not manifest.compression
        and "all" not in manifest.splits
        and not any(
            "/" in name or (feature.raw_type and not feature.is_file)
            for name, feature in manifest.features.items()
        )
    )


def _feature(feature: StoredFeature) -> dict[str, Any]:
    shape = {"dimensions": [str(-1 if size is None else size) for size in feature.shape]}
    return {
        "pythonClassName": f"{_FEATURES}.tensor_feature.Tensor",
        "tensor": {"dtype": feature.dtype, "encoding": "none", "shape": shape},
    }
