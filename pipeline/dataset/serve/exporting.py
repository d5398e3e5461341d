"""Joins the graph and a Keras model into one SavedModel."""

from collections.abc import Sequence
from typing import Any

from pipeline.dataset.files import Files
from pipeline.dataset.load import padding
from pipeline.dataset.serve import predictions
from pipeline.errors import ConfigError
from pipeline.records.base import in_records
from transforms import parse
from transforms.columns import tensors
from transforms.features.stored import StoredFeatures, pad_ids
from transforms.lazy import Tensor, tf
from transforms.serving import signatures


def export(files: Files, model: Any, path: str, *, from_logits: bool) -> None:
    """Saves the graph and a model as one SavedModel, or the graph alone if `model` is None.

    If the output groups its rows, a request holds the rows of one group, or of whole windows.
    """
    features, is_ranking = _servable(files), files.manifest.encoding.is_ranking
    if model is None:
        _save(files, features, path)
        return
    declared, shape = _declared_inputs(model), files.described.shape
    if isinstance(declared, dict):
        lengths = {f"{name}_length": name for name in features}
        inputs = {name if name in features else lengths.get(name, str(name)) for name in declared}
        if lacking := sorted(inputs - set(features) - ({"mask"} if is_ranking else set())):
            raise ConfigError(f"The model takes {lacking[0]!r}, and serving has no such feature.")
        features = {name: feature for name, feature in features.items() if name in inputs}

    def head(rows: dict[str, Tensor]) -> dict[str, Tensor]:
        batch = _as_records(rows, features, shape.request_rows) if shape.gathers else rows
        items = [name for name, feature in features.items() if feature.steps]
        if is_ranking:
            dense = padding.ranking_lists(batch, (), items, pad_ids(features))
        else:
            dense = padding.padded(batch, pad_ids(features))
        model_inputs = (
            {name: dense[name] for name in declared} if isinstance(declared, dict) else dense
        )
        return predictions.of_model(files, model(model_inputs, training=False), from_logits)

    _save(files, features, path, head, _state_of(model))


def _save(
    files: Files,
    features: StoredFeatures,
    path: str,
    head: signatures.Head | None = None,
    tracked: Sequence[Any] = (),
) -> None:
    if not features:
        raise ConfigError("There is no feature to serve, since all depend on a label.")
    outputs = {feature.past_of or name: feature for name, feature in features.items()}

    def parse_cells(cells: Tensor, name: str) -> Tensor:
        return parse.raw_tensor(cells, name, files.described.columns[name])

    columns = files.all_columns
    signatures.save(files.graph, columns, outputs, path, head, tracked, files.lookups, parse_cells)


def _servable(files: Files) -> StoredFeatures:
    """Returns the features that a request can give.

    A forecast knows its labels' past. Nothing else at serving time knows a label.
    """
    manifest = files.manifest
    if files.described.shape.serves_label_column:
        targets = manifest.targets.names
        return {name: feature for name, feature in manifest.features.items() if name not in targets}
    label_columns = [label.column for label in manifest.labels]
    return signatures.servable(files.graph, manifest.features, label_columns)


def _as_records(
    rows: dict[str, Tensor], features: StoredFeatures, record_rows: int | None
) -> dict[str, Tensor]:
    count = tensors.row_count(next(iter(rows.values())))
    steps = tf.constant(record_rows, tf.int64) if record_rows else count
    bounds = tf.range(0, count + 1, steps)
    values = {name: rows[feature.past_of or name] for name, feature in features.items()}
    return {
        name: in_records(values[name], bounds, feature)
        if feature.steps
        else tf.gather(values[name], bounds[:-1])
        for name, feature in features.items()
    }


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
