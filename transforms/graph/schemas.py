"""The schemas that tf.Transform keeps beside a graph."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from transforms.columns import TYPES
from transforms.columns.raw_column import RawColumn
from transforms.features.stored import StoredFeatures

_RAGGED_SUFFIX = "$ragged_values"


def raw_schema(columns: Sequence[RawColumn]) -> Any:
    """Describes raw tf.Examples, in which a missing value may be left out."""
    from tensorflow_metadata.proto.v0 import schema_pb2

    kinds = {
        "float32": (schema_pb2.FLOAT, "float_value"),
        "int64": (schema_pb2.INT, "int_value"),
        "string": (schema_pb2.BYTES, "bytes_value"),
    }
    schema = schema_pb2.Schema()
    tensors = schema.tensor_representation_group[""].tensor_representation
    for column in columns:
        kind, default = kinds[column.type.dtype]
        schema.feature.add(name=column.name, type=kind)
        if column.is_ragged:
            ragged = tensors[column.name].ragged_tensor
            ragged.feature_path.step.append(column.name)
            for size in column.shape[1:]:
                ragged.partition.add(uniform_row_length=size)
            continue
        dense = tensors[column.name].dense_tensor
        dense.column_name = column.name
        dense.shape.SetInParent()
        for size in column.shape:
            dense.shape.dim.add(size=size)
        missing = b"" if column.type.dtype == "string" else column.type.missing_value
        setattr(dense.default_value, default, missing)
    return schema


def write_raw(columns: Sequence[RawColumn], folder: Path, name: str = "metadata") -> None:
    """Writes `raw_schema` into the subfolder `name`."""
    from tensorflow_transform.tf_metadata import dataset_metadata, metadata_io

    metadata = dataset_metadata.DatasetMetadata(raw_schema(columns))
    metadata_io.write_metadata(metadata, str(folder / name))


def describe_groups(features: StoredFeatures, folder: Path) -> None:
    """Makes `transformed_metadata/` describe tf.Examples that hold several rows each."""
    write_raw(_as_columns(features), folder, "transformed_metadata")


def _as_columns(features: StoredFeatures) -> list[RawColumn]:
    types = {"float32": "float", "int64": "int", "string": "string"}
    return [
        RawColumn(name, TYPES[types[feature.dtype]], shape=tuple(feature.shape))
        for name, feature in features.items()
    ]


def copy_annotations(source: Path, folder: Path) -> None:
    """Copies what tf.Transform's analyzers noted, such as id ranges, into `folder`'s schema."""
    from tensorflow_transform.tf_metadata import metadata_io

    path = str(folder / "transformed_metadata")
    metadata = metadata_io.read_metadata(path)
    annotated = metadata_io.read_metadata(str(source / "transformed_metadata")).schema
    features = {feature.name: feature for feature in metadata.schema.feature}
    for feature in annotated.feature:
        features[feature.name].CopyFrom(feature)
    if annotated.HasField("annotation"):
        metadata.schema.annotation.MergeFrom(annotated.annotation)
    metadata_io.write_metadata(metadata, path)


def describe_records(features: StoredFeatures, folder: Path) -> None:
    """Makes `transformed_metadata/` describe the records: their features, keys and id ranges."""
    from tensorflow_transform.tf_metadata import metadata_io

    path = str(folder / "transformed_metadata")
    metadata = metadata_io.read_metadata(path)
    schema = metadata.schema
    for feature in list(schema.feature):
        feature.name = feature.name.removesuffix(_RAGGED_SUFFIX)
        if feature.name not in features or not features[feature.name].in_graph:
            schema.feature.remove(feature)
        elif size := features[feature.name].size:
            feature.int_domain.min, feature.int_domain.max = 0, size - 1
            feature.int_domain.is_categorical = True
    beside = raw_schema(
        _as_columns({name: one for name, one in features.items() if not one.in_graph})
    )
    for feature in beside.feature:
        if not features[feature.name].is_ragged:
            feature.presence.min_fraction = 1
            feature.shape.CopyFrom(
                beside.tensor_representation_group[""]
                .tensor_representation[feature.name]
                .dense_tensor.shape
            )
        schema.feature.append(feature)
    for group in schema.tensor_representation_group.values():
        for name, tensor in beside.tensor_representation_group[""].tensor_representation.items():
            group.tensor_representation[name].CopyFrom(tensor)
        for name, tensor in list(group.tensor_representation.items()):
            if name not in features:
                del group.tensor_representation[name]
            elif tensor.HasField("ragged_tensor"):
                tensor.ragged_tensor.feature_path.step[:] = [name]
    metadata_io.write_metadata(metadata, path)
