"""Joins the graph and a Keras model into one SavedModel."""

from collections.abc import Sequence
from typing import Any

from pipeline.dataset.detection import Detection
from pipeline.dataset.files import Files
from pipeline.dataset.load import padding
from pipeline.dataset.serve import arranging, predictions
from pipeline.errors import ConfigError
from pipeline.output import exported
from pipeline.output.exported import ExportedModel
from transforms import parse
from transforms.columns.raw_column import inputs_for
from transforms.features.stored import StoredFeature, StoredFeatures, decoded, pad_ids
from transforms.graph.evaluation import read_items
from transforms.lazy import Tensor, tf
from transforms.ops.base import one_category
from transforms.ops.interfaces import key_columns_of
from transforms.serving import signatures
from transforms.serving.responding import Head
from transforms.serving.windows import IS_FILLED
from transforms.sql.evaluating import with_derived


def export(files: Files, model: Any, path: str, *, from_logits: bool | None) -> None:
    """Saves the graph and a model as one SavedModel, or the graph alone if `model` is None."""
    features, head, rules = _servable(files), None, files.request_rules
    if model is not None:
        if not Detection.of(files.manifest):
            taken = _taken_by(model, features, is_ranking=files.manifest.encoding.is_ranking)
            features = {
                name: feature
                for name, feature in features.items()
                if name in taken or name in predictions.word_numbers_of(files).values()
            }
        head = _head(files, model, features, from_logits)
    if not features:
        raise ConfigError("There is no feature to serve, since all depend on a label.")
    outputs = {one.steps_of or name: one for name, one in features.items() if one.in_graph}
    of_arranging = head.grouping.feature_specs if head and head.grouping else {}

    def parse_cells(cells: Tensor, name: str) -> Tensor:
        return parse.raw_tensor(cells, name, files.described.columns[name])

    columns = files.all_columns
    signatures.save(files.graph, columns, outputs, path, rules, files.lookups, head, parse_cells)
    description = ExportedModel(
        graph=files.manifest.graph_checksum,
        features=[*outputs, *of_arranging] if head else None,
        columns=list(head.columns) if head else [],
    )
    tf.io.write_file(f"{path}/{exported.PATH}", description.model_dump_json())


def _taken_by(model: Any, features: StoredFeatures, *, is_ranking: bool) -> StoredFeatures:
    """Returns the features that a model declares as its inputs, or all if it declares none."""
    declared = _declared_inputs(model)
    if not isinstance(declared, dict):
        return features
    lengths = {f"{name}_length": name for name in features}
    inputs = {name if name in features else lengths.get(name, str(name)) for name in declared}
    if lacking := sorted(inputs - set(features) - ({"mask"} if is_ranking else set())):
        raise ConfigError(f"The model takes {lacking[0]!r}, and serving has no such feature.")
    return {name: feature for name, feature in features.items() if name in inputs}


def _head(files: Files, model: Any, features: StoredFeatures, from_logits: bool | None) -> Head:
    if files.described.shape.shares_rows and not files.manifest.labels:
        raise ConfigError("Windows without a label hold their horizon, which no request can have.")
    shape, columns, declared = files.described.shape, files.all_columns, _declared_inputs(model)
    key_columns = _key_columns(files)

    def answer(
        rows: dict[str, Tensor], raw: dict[str, Tensor], bounds: Tensor
    ) -> dict[str, Tensor]:
        def keys_of(names: Sequence[str]) -> Tensor:
            keys = with_derived(raw, [columns[name] for name in names])
            parts = [read_items(keys[name], columns[name], "text") for name in names]
            return tf.gather(one_category(parts), bounds[:-1])

        by_name = {name: rows[feature.steps_of or name] for name, feature in features.items()}
        batch = decoded(by_name, features)
        batch = _as_records(batch, features, bounds, shape.rows_ahead) if shape.gathers else batch
        if detection := Detection.of(files.manifest):
            return detection.answers(model(detection.inputs(batch), training=False), batch)
        if files.manifest.encoding.is_ranking:
            items = [name for name, feature in features.items() if feature.steps]
            dense = padding.ranking_lists(batch, (), items, pad_ids(features))
        else:
            dense = padding.padded(batch, pad_ids(features))
        inputs = {name: dense[name] for name in declared} if isinstance(declared, dict) else dense
        return predictions.of_model(
            files, model(inputs, training=False), from_logits, keys_of, dense
        )

    raw_names = [column.name for column in inputs_for(columns[name] for name in key_columns)]
    return Head(answer, raw_names, _state_of(model), arranging.grouping_of(files, features))


def _key_columns(files: Files) -> list[str]:
    """Returns the columns by which the labels are scaled, and which a prediction needs again."""
    shape, labels = files.described.shape, files.manifest.targets.labels
    names = [name for label in labels for op, _ in files.ops(label) for name in key_columns_of(op)]
    if shape.gathers and (varying := sorted(set(names) - set(shape.context_columns))):
        raise ConfigError(
            f"The label is scaled by {varying[0]!r}, which may differ within a record, so a"
            " prediction has no one scale. List that column as `context`."
        )
    return list(dict.fromkeys(names))


def _servable(files: Files) -> StoredFeatures:
    """Returns the features that a request can give.

    A forecast knows its labels' past. Nothing else at serving time knows a label.
    """
    manifest = files.manifest
    if files.described.shape.serves_label_column:
        targets, served = manifest.targets.names, {*files.graph.outputs, IS_FILLED}
        return {
            name: feature
            for name, feature in manifest.features.items()
            if name not in targets and (feature.steps_of or name) in served
        }
    label_columns = [label.column for label in manifest.labels]
    return signatures.servable(files.graph, manifest.features, label_columns)


def _as_records(
    rows: dict[str, Tensor], features: StoredFeatures, bounds: Tensor, ahead: int
) -> dict[str, Tensor]:
    def of_records(values: Tensor, feature: StoredFeature) -> Tensor:
        if not feature.steps:
            return tf.gather(values, bounds[:-1])
        if not (steps := feature.shape[0]):
            return tf.RaggedTensor.from_row_splits(values, bounds, validate=False)
        ends = bounds[1:] if feature.future_of else bounds[1:] - ahead
        positions = ends[:, None] + tf.range(-steps, 0, dtype=tf.int64)
        if not feature.is_ragged:
            return tf.gather(values, positions)
        lists, starts = (
            tf.gather(values, tf.reshape(positions, [-1])),
            tf.range(tf.size(bounds, tf.int64)),
        )
        return tf.RaggedTensor.from_row_splits(lists, starts * steps, validate=False)

    return {name: of_records(rows[name], feature) for name, feature in features.items()}


def _declared_inputs(model: Any) -> Any:
    try:
        return model.input
    except (AttributeError, ValueError):  # A subclassed model declares none.
        return None


def _state_of(model: Any) -> list[Any]:
    """Returns the model's variables and tables, and leaves the rest of Keras out of the file."""
    variables = [
        variable if type(variable).__module__.startswith("tensorflow") else variable.value
        for variable in model.variables
    ]
    parts = tf.train.TrackableView(model).descendants()
    resources = [
        part for part in parts if isinstance(part, tf.saved_model.experimental.TrackableResource)
    ]
    return [*variables, *resources]
