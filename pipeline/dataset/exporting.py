"""Joins the graph and a Keras model into one SavedModel."""

import functools
from typing import Any

from pipeline.dataset.files import Files
from pipeline.dataset.loading import padded
from pipeline.errors import ConfigError
from transforms import serving
from transforms.lazy import Tensor, tf


def invert(files: Files, name: str, values: Tensor) -> Tensor:
    """Undoes a feature's ops, from the last to the first."""
    fitted = files.fitted(name)
    feature = next((one for one in files.plan.features if one.name == name), None)
    if feature is None:
        raise ConfigError(f"{name!r} does not come from declared ops, so it has no inverse.")
    try:
        return functools.reduce(lambda done, op: op.invert(done, fitted), feature.ops[::-1], values)
    except NotImplementedError as error:
        raise ConfigError(f"{name!r} has no inverse: {error}.") from None


def export(files: Files, model: Any, path: str, *, from_logits: bool) -> None:
    label = files.plan.label
    given = [name for name in files.plan.columns if not label or name != label.column.name]
    features = files.graph.outputs_of(given)
    if isinstance(declared := _declared_inputs(model), dict):
        lengths = {f"{name}_length": name for name in features}
        inputs = {name if name in features else lengths.get(name, str(name)) for name in declared}
        if lacking := sorted(inputs - set(features)):
            raise ConfigError(
                f"The model takes {lacking[0]!r}, which is no feature at serving time."
            )
        features = sorted(inputs)

    def head(batch: dict[str, Tensor]) -> dict[str, Tensor]:
        dense = padded(batch)
        taken = {name: dense[name] for name in declared} if isinstance(declared, dict) else dense
        return _answer(files, model(taken, training=False), from_logits)

    serving.save(files.graph, features, path, head, _state_of(model))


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
