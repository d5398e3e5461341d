"""Joins the graph and a Keras model into one SavedModel."""

from typing import Any

from pipeline.dataset import padding
from pipeline.dataset.files import Files
from pipeline.errors import ConfigError
from pipeline.formats.encodings.base import in_records
from transforms import serving, tensors
from transforms.lazy import Tensor, tf
from transforms.stored import StoredFeatures, pad_ids


def invert(files: Files, name: str, values: Tensor) -> Tensor:
    """Undoes a feature's ops, from the last to the first."""
    name = files.feature(name).past_of or name
    ops = files.ops(name)
    if not ops:
        raise ConfigError(f"{name!r} does not come from declared ops, so it has no inverse.")
    try:
        for op, fitted in reversed(ops):
            values = op.invert(values, fitted)
    except NotImplementedError as error:
        raise ConfigError(f"{name!r} has no inverse: {error}.") from None
    return values


def export(files: Files, model: Any, path: str, *, from_logits: bool) -> None:
    """Of grouped rows, a request holds those of one group, or of whole windows."""
    features, is_ranking = _servable(files), files.manifest.encoding.is_ranking
    declared, shape = _declared_inputs(model), files.described.shape
    if isinstance(declared, dict):
        lengths = {f"{name}_length": name for name in features}
        inputs = {name if name in features else lengths.get(name, str(name)) for name in declared}
        if lacking := sorted(inputs - set(features) - ({"mask"} if is_ranking else set())):
            raise ConfigError(
                f"The model takes {lacking[0]!r}, which is no feature at serving time."
            )
        features = {name: one for name, one in features.items() if name in inputs}

    def head(rows: dict[str, Tensor]) -> dict[str, Tensor]:
        batch = _as_records(rows, features, shape.request_rows) if shape.gathers else rows
        items = [name for name, one in features.items() if one.steps]
        if is_ranking:
            dense = padding.ranking_lists(batch, (), items, pad_ids(features))
        else:
            dense = padding.padded(batch, pad_ids(features))
        taken = {name: dense[name] for name in declared} if isinstance(declared, dict) else dense
        return _answer(files, model(taken, training=False), from_logits)

    outputs = {one.past_of or name: one for name, one in features.items()}
    serving.save(files.graph, files.columns, outputs, path, head, _state_of(model), files.lookups)


def _servable(files: Files) -> StoredFeatures:
    """A forecast knows its labels' past. Nothing else at serving time knows a label."""
    manifest = files.manifest
    if files.described.shape.serves_label_column:
        targets = manifest.targets.names
        return {name: one for name, one in manifest.features.items() if name not in targets}
    label_columns = [label.column for label in manifest.all_labels]
    return serving.servable(files.graph, manifest.features, label_columns)


def _as_records(
    rows: dict[str, Tensor], features: StoredFeatures, record_rows: int | None
) -> dict[str, Tensor]:
    count = tensors.row_count(next(iter(rows.values())))
    steps = tf.constant(record_rows, tf.int64) if record_rows else count
    bounds = tf.range(0, count + 1, steps)
    values = {name: rows[one.past_of or name] for name, one in features.items()}
    return {
        name: in_records(values[name], bounds, one)
        if one.steps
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
    """For a list of labels, a model gives a dict by label, or a list in their order."""
    targets = files.manifest.targets
    if targets.is_list and isinstance(output, list | tuple):
        if len(output) != len(targets.labels):
            raise ConfigError(
                f"The model gives {len(output)} outputs for {len(targets.labels)} labels. Return a"
                " dict, whose keys are the labels."
            )
        output = dict(zip(targets.labels, output, strict=True))
    if not isinstance(output, dict):
        label = targets.only_label
        return _of_label(files, label, output, from_logits) if label else {"prediction": output}
    answer = dict(output)
    for label in filter(output.__contains__, targets.labels if targets.is_list else ()):
        parts = _of_label(files, label, answer.pop(label), from_logits)
        answer |= {f"{label}_{part}": values for part, values in parts.items()}
    return answer


def _of_label(files: Files, label: str, output: Tensor, from_logits: bool) -> dict[str, Tensor]:
    ops = [op for op, _ in files.ops(label)]
    if not ops or any(op.reads_prose for op in ops):
        return {"prediction": output}
    gives = [op.output_type("") for op in ops]
    if files.feature(label).shape and gives[-1] != "indicators":
        return {"prediction": invert(files, label, output) if gives[-1] == "float" else output}
    if output.shape.rank == 2 and output.shape[1] == 1:
        output = output[:, 0]
    classes = files.classes(label) or []
    is_named = "ids" in gives
    if not classes or not (is_named or output.shape.rank == 2 or classes == ["0", "1"]):
        return {"prediction": invert(files, label, output)}
    if output.shape.rank == 1:
        positive = tf.sigmoid(output) if from_logits else output
        output = tf.stack([1 - positive, positive], axis=1)
    elif from_logits:
        output = tf.nn.softmax(output)
    if output.shape[1] != len(classes):
        raise ConfigError(
            f"The model gives {output.shape[1]} scores for {len(classes)} classes."
            f"{files.numbering_advice(label)}"
        )
    return {"class": tf.gather(classes, tf.argmax(output, axis=1)), "probabilities": output}
