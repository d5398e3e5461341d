"""Saves a `preprocessing_fn` without analyzers as the folders of a `tft.TFTransformOutput`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from transforms.columns import MISSING, RawColumn
from transforms.lazy import Tensor, tf

PreprocessingFn = Callable[[Mapping[str, Tensor]], Mapping[str, Tensor]]


def trace(
    function: PreprocessingFn, columns: Sequence[RawColumn], sizes: Mapping[str, int], folder: Path
) -> dict[str, dict[str, Any]]:
    """Writes `transform_fn/`, `transformed_metadata/` and `metadata/` into a local folder.

    Args:
        sizes: For each feature that holds ids, how many there are.

    Returns:
        The dtype and shape of each stored feature.
    """
    # Not an exported name, though TFX calls it too. setup.py pins the minor version for it.
    from tensorflow_transform.impl_helper import analyze_in_place
    from tensorflow_transform.tf_metadata import metadata_io, schema_utils

    inputs = {column.name: tf.TensorSpec([None], column.dtype) for column in columns}
    analyze_in_place(function, False, None, inputs, str(folder))
    metadata_io.write_metadata(_raw_metadata(columns), str(folder / "metadata"))

    transformed = metadata_io.read_metadata(str(folder / "transformed_metadata"))
    for feature in transformed.schema.feature:
        if feature.name in sizes:
            feature.int_domain.min, feature.int_domain.max = 0, sizes[feature.name] - 1
            feature.int_domain.is_categorical = True
    metadata_io.write_metadata(transformed, str(folder / "transformed_metadata"))
    specs = schema_utils.schema_as_feature_spec(transformed.schema).feature_spec
    return {
        name: {"dtype": spec.dtype.name, "shape": list(spec.shape)} for name, spec in specs.items()
    }


def _raw_metadata(columns: Sequence[RawColumn]) -> Any:
    """Describes raw tf.Examples, in which a missing value may be left out."""
    from tensorflow_metadata.proto.v0 import schema_pb2
    from tensorflow_transform import DatasetMetadata

    kinds = {
        "float32": (schema_pb2.FLOAT, "float_value"),
        "int64": (schema_pb2.INT, "int_value"),
        "string": (schema_pb2.BYTES, "bytes_value"),
    }
    schema = schema_pb2.Schema()
    tensors = schema.tensor_representation_group[""].tensor_representation
    for column in columns:
        kind, default = kinds[column.dtype]
        schema.feature.add(name=column.name, type=kind)
        dense = tensors[column.name].dense_tensor
        dense.column_name = column.name
        dense.shape.SetInParent()
        missing = b"" if column.dtype == "string" else MISSING[column.dtype]
        setattr(dense.default_value, default, missing)
    return DatasetMetadata(schema)
