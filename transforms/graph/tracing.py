"""Saves a `preprocessing_fn` without analyzers as the folders of a `tft.TFTransformOutput`."""

import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from transforms.columns.raw_column import RawColumn
from transforms.graph.loading import SavedGraph
from transforms.lazy import Tensor, tf, tft

PreprocessingFn = Callable[[Mapping[str, Tensor]], Mapping[str, Tensor]]

_tracing = threading.Lock()
"""tf.Transform keeps the state of a trace in globals, and a program may run two jobs at once."""


def trace(
    function: PreprocessingFn,
    columns: Sequence[RawColumn],
    folder: Path,
    included: tuple[SavedGraph, Sequence[RawColumn]] | None = None,
) -> None:
    """Writes `transform_fn/` and `transformed_metadata/` into a local folder.

    Args:
        included: A graph whose outputs are added to the function's, and the columns that this graph
            takes. They are the same as `columns`, but some may be wider or narrower.
    """
    # These are the steps of tf.Transform's `analyze_in_place`, which would trace the function a
    # second time for the schema. They are not exported, so the requirements pin the minor version.
    from tensorflow_transform import graph_context, impl_helper, schema_inference
    from tensorflow_transform.saved.saved_transform_io_v2 import write_v2_saved_model
    from tensorflow_transform.tf_metadata import metadata_io

    inputs, module = {column.name: column.spec for column in columns}, tf.Module()
    if included:
        module.included = included[0].module  # Its tables and assets are saved with this one.

    def all_outputs(raw: Mapping[str, Tensor]) -> dict[str, Tensor]:
        if not included:
            return dict(function(raw))
        graph, types = included[0], {column.name: column.type for column in included[1]}
        converted = {
            column.name: column.converted(raw[column.name], types[column.name])
            for column in columns
        }
        return {**function(raw), **graph.inlined(converted)}

    with _tracing:
        context = graph_context.TFGraphContext(module_to_export=module)
        traced = impl_helper.get_traced_transform_fn(all_outputs, inputs, context)
        saved = write_v2_saved_model(module, traced, "transform_fn", str(folder / "transform_fn"))
    schema = schema_inference.infer_feature_schema(saved.structured_outputs, saved.graph)
    metadata_io.write_metadata(tft.DatasetMetadata(schema), str(folder / "transformed_metadata"))
