"""Joins the graph and a Keras model into one SavedModel."""

import functools
from typing import Any

from pipeline.dataset import padding
from pipeline.dataset.files import Files
from pipeline.errors import ConfigError
from pipeline.records.specs import Features, in_records
from transforms import serving, tensors
from transforms.lazy import Tensor, tf


def invert(files: Files, name: str, values: Tensor) -> Tensor:
    """Undoes a feature's ops, from the last to the first."""
    fitted = files.fitted(name := files.feature(name).get("past_of", name))
    feature = next((one for one in files.plan.features if one.name == name), None)
    if feature is None:
        raise ConfigError(f"{name!r} does not come from declared ops, so it has no inverse.")
    try:
        return functools.reduce(lambda done, op: op.invert(done, fitted), feature.ops[::-1], values)
    except NotImplementedError as error:
        raise ConfigError(f"{name!r} has no inverse: {error}.") from None


def export(files: Files, model: Any, path: str, *, from_logits: bool) -> None:
    """Of grouped rows, a request holds those of one group, or of whole windows."""
    features, is_ranking = _servable(files), files.manifest["record_format"] == "elwc"
    if isinstance(declared := _declared_inputs(model), dict):
        lengths = {f"{name}_length": name for name in features}
        inputs = {name if name in features else lengths.get(name, str(name)) for name in declared}
        if lacking := sorted(inputs - set(features) - ({"mask"} if is_ranking else set())):
            raise ConfigError(
                f"The model takes {lacking[0]!r}, which is no feature at serving time."
            )
        features = {name: one for name, one in features.items() if name in inputs}

    def head(rows: dict[str, Tensor]) -> dict[str, Tensor]:
        batch = _as_records(rows, features, files) if files.plan.config.grouping else rows
        items = [name for name, one in features.items() if one.get("steps")]
        dense = padding.ranking_lists(batch, None, items) if is_ranking else padding.padded(batch)
        taken = {name: dense[name] for name in declared} if isinstance(declared, dict) else dense
        return _answer(files, model(taken, training=False), from_logits)

    outputs = {one.get("past_of", name): one for name, one in features.items()}
    serving.save(files.graph, files.plan.columns, outputs, path, head, _state_of(model))


def _servable(files: Files) -> Features:
    """A forecast knows its label's past. Nothing else at serving time knows the label."""
    label = files.plan.label
    if files.plan.config.windows:
        return {
            name: one for name, one in files.manifest["features"].items() if name != files.label
        }
    given = [name for name in files.plan.columns if not label or name != label.column.name]
    return {name: files.feature(name) for name in files.graph.outputs_of(given)}


def _as_records(rows: dict[str, Tensor], features: Features, files: Files) -> dict[str, Tensor]:
    count, windows = tensors.row_count(next(iter(rows.values()))), files.plan.config.windows
    steps = tf.constant(windows.length, tf.int64) if windows else count
    bounds = tf.range(0, count + 1, steps)
    values = {name: rows[one.get("past_of", name)] for name, one in features.items()}
    return {
        name: in_records(values[name], bounds, one)
        if one.get("steps")
        else tf.gather(values[name], bounds[:-1])
        for name, one in features.items()
    }


def _declared_inputs(model: Any) -> Any:
    try:
        return model.input
    except (AttributeError, ValueError):  # A subclassed model declares none.
        return None


def _state_of(model: Any) -> list[Any]:
    """Returns the model's variables and tables, and leaves the rest of Keras out of the file."""
    variables = [
        one if type(one).__module__.startswith("tensorflow") else one.value
        for one in model.variables
    ]
    parts = tf.train.TrackableView(model).descendants()
    resources = [
        one for one in parts if isinstance(one, tf.saved_model.experimental.TrackableResource)
    ]
    return [*variables, *resources]


def _answer(files: Files, output: Any, from_logits: bool) -> dict[str, Tensor]:
    if isinstance(output, dict):
        return output
    label = files.label
    if not label or files.plan.config.preprocessing_fn or "tokens" in files.feature(label)["ops"]:
        return {"prediction": output}
    if files.feature(label)["shape"] and files.feature(label)["ops"][-1] != "one_hot":
        is_number = files.plan.label and files.plan.label.ops[-1].gives == "float"
        return {"prediction": invert(files, label, output) if is_number else output}
    if output.shape.rank == 2 and output.shape[1] == 1:
        output = output[:, 0]
    classes = files.classes or []
    is_named = "ids" in {op.gives for op in files.plan.label.ops}  # type: ignore[union-attr]
    if not classes or not (is_named or output.shape.rank == 2 or classes == ["0", "1"]):
        return {"prediction": invert(files, label, output)}
    if output.shape.rank == 1:
        positive = tf.sigmoid(output) if from_logits else output
        output = tf.stack([1 - positive, positive], axis=1)
    elif from_logits:
        output = tf.nn.softmax(output)
    if output.shape[1] != len(classes):
        raise ConfigError(f"The model gives {output.shape[1]} scores for {len(classes)} classes.")
    return {"class": tf.gather(classes, tf.argmax(output, axis=1)), "probabilities": output}
