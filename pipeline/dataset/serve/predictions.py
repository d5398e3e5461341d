"""Turns stored values and a model's predictions into names and real units."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pipeline.dataset.files import Files
from pipeline.dataset.load import reading
from pipeline.dataset.serve.activations import are_logits
from pipeline.errors import ConfigError
from transforms.features import tags
from transforms.lazy import Tensor, tf
from transforms.ops.interfaces import Keyed, inverts_to_text, reads_prose

_SAMPLE_RECORDS = 5000

KeysOf = Callable[[Sequence[str]], Tensor]
"""Returns the category that some key columns make, for each record."""


def invert(files: Files, name: str, values: Tensor, keys_of: KeysOf | None = None) -> Tensor:
    """Undoes a feature's ops, from the last to the first."""
    name = files.feature(name).steps_of or name
    ops = files.ops(name)
    if not ops:
        raise ConfigError(f"{name!r} does not come from declared ops, so it has no inverse.")
    try:
        for op, fitted in reversed(ops):
            if keys_of and isinstance(op, Keyed) and op.key_columns:
                values = op.invert_by_key(values, keys_of(op.key_columns), fitted)
            else:
                values = op.invert(values, fitted)
    except NotImplementedError as error:
        raise ConfigError(f"{name!r} has no inverse: {error}.") from None
    return values


def of_model(
    files: Files,
    output: Any,
    from_logits: bool | None,
    keys_of: KeysOf,
    features: Mapping[str, Tensor],
) -> dict[str, Tensor]:
    """Returns the served outputs for a model's output on a padded batch of `features`.

    For a list of labels, the model gives a dict by label, or a list in the labels' order.
    """
    targets, output = files.manifest.targets, tf.nest.map_structure(_widened, output)
    if targets.is_list and isinstance(output, list | tuple):
        if len(output) != len(targets.labels):
            raise ConfigError(
                f"The model gives {len(output)} outputs for {len(targets.labels)} labels. Return a"
                " dict, whose keys are the labels."
            )
        output = dict(zip(targets.labels, output, strict=True))

    def of_label(label: str, scores: Tensor) -> dict[str, Tensor]:
        if word_numbers := word_numbers_of(files).get(label):
            return _tagged(files, label, scores, features[word_numbers], from_logits)
        return _of_label(files, label, scores, from_logits, keys_of)

    if not isinstance(output, dict):
        return (
            of_label(targets.only_label, output) if targets.only_label else {"prediction": output}
        )
    served = dict(output)
    for label in filter(output.__contains__, targets.labels if targets.is_list else ()):
        parts = of_label(label, served.pop(label))
        served |= {f"{label}_{part}": values for part, values in parts.items()}
    return served


def word_numbers_of(files: Files) -> dict[str, str]:
    """Returns, for each label of aligned tags, the feature that tells the tokens' words."""
    words_of = {label: files.feature(label).beside for label in files.manifest.targets.labels}
    return {label: tags.word_numbers_name(words) for label, words in words_of.items() if words}


def _tagged(
    files: Files, label: str, scores: Tensor, word_numbers: Tensor, from_logits: bool | None
) -> dict[str, Tensor]:
    """Returns each word's class and probabilities, which are those of its first token."""
    if scores.shape.rank != 3 or not scores.dtype.is_floating:
        raise ConfigError(f"For {label!r} the model must give scores as [batch, tokens, classes].")
    size = files.feature(label).size or scores.shape[-1]
    if scores.shape[-1] != size:
        raise ConfigError(f"The model gives {scores.shape[-1]} scores for {size} classes.")
    probabilities = tf.nn.softmax(scores) if are_logits(scores, from_logits) else scores
    classes = tf.gather(_names_of_ids(files, label, size), tf.argmax(scores, axis=-1))
    by_token = {"classes": classes, "probabilities": probabilities}
    return {name: tags.on_words(values, word_numbers) for name, values in by_token.items()}


def _widened(output: Tensor) -> Tensor:
    """Returns the output of a model in mixed precision as float32, which the REST API can write."""
    return tf.cast(output, tf.float32) if output.dtype in (tf.float16, tf.bfloat16) else output


def _of_label(
    files: Files, label: str, output: Tensor, from_logits: bool | None, keys_of: KeysOf
) -> dict[str, Tensor]:
    ops, has_logits = (
        [op for op, _ in files.ops(label)],
        functools.partial(are_logits, output, from_logits),
    )
    if not ops and output.shape[1:].num_elements() in (1, 2) and _is_zero_or_one(files, label):
        scores = output if output.shape[1:] == [2] else tf.reshape(output, [-1])
        return {"prediction": output, **_classified(scores, ["0", "1"], has_logits())}
    if not ops or any(map(reads_prose, ops)):
        return {"prediction": output}
    output_types = [op.output_type("") for op in ops]
    if ops[-1].on_lists == "whole" and inverts_to_text(ops[0]):
        names = files.classes(label) or _names_of_ids(files, label, output.shape[-1])
        return {"prediction": output, **_multi_labelled(output, names, has_logits())}
    if files.feature(label).shape and output_types[-1] != "indicators":
        is_scaled = output_types[-1] == "float"
        return {"prediction": invert(files, label, output, keys_of) if is_scaled else output}
    if output.shape.rank == 2 and output.shape[1] == 1:
        output = output[:, 0]
    scores_ids = output_types[-1] == "ids" and output.dtype.is_floating
    size = files.feature(label).size or 0
    classes = files.classes(label) or (_names_of_ids(files, label, size) if scores_ids else [])
    is_named = "ids" in output_types
    if not classes or not (is_named or output.shape.rank == 2 or classes == ["0", "1"]):
        return {"prediction": invert(files, label, output, keys_of)}
    score_count = output.shape[1] if output.shape.rank == 2 else 2
    if score_count != len(classes):
        raise ConfigError(
            f"The model gives {score_count} scores for {len(classes)} classes."
            f"{files.numbering_advice(label)}"
        )
    return _classified(output, classes, has_logits())


def _classified(output: Tensor, classes: list[str], from_logits: bool) -> dict[str, Tensor]:
    """Returns the predicted class and the probabilities of all classes.

    `output` has a score for each class. For two classes it may be a vector of the second's scores.
    """
    if output.shape.rank == 1:
        positive = tf.sigmoid(output) if from_logits else output
        output = tf.stack([1 - positive, positive], axis=1)
    elif from_logits:
        output = tf.nn.softmax(output)
    return {"class": tf.gather(classes, tf.argmax(output, axis=1)), "probabilities": output}


def _multi_labelled(output: Tensor, names: list[str], from_logits: bool) -> dict[str, Tensor]:
    """Returns each class's probability, and the names of those over a half, padded with ""."""
    if output.shape[-1] != len(names):
        raise ConfigError(f"The model gives {output.shape[-1]} scores for {len(names)} classes.")
    probabilities = tf.sigmoid(output) if from_logits else output
    all_names = tf.broadcast_to(names, tf.shape(output))
    classes = tf.ragged.boolean_mask(all_names, probabilities > 0.5).to_tensor()
    return {"classes": classes, "probabilities": probabilities}


def _names_of_ids(files: Files, label: str, size: int) -> list[str]:
    """Returns the word for each id of a label that an op has numbered, or else the ids as text."""
    with tf.init_scope():
        ids = tf.range(size, dtype=tf.int64)
        op, fitted = files.ops(label)[0]
        names = op.invert(ids, fitted) if inverts_to_text(op) else tf.strings.as_string(ids)
        return [name.decode() for name in names.numpy()]


def _is_zero_or_one(files: Files, label: str) -> bool:
    """Whether a label's values are 0 and 1, judging by a sample of the records.

    The manifest has no class counts for a label that a user's function makes.
    """
    manifest, feature = files.manifest, files.feature(label)
    if feature.dtype != "int64" or feature.shape:
        return False
    split = next(name for name, entry in manifest.splits.items() if entry.records)
    with tf.init_scope():
        sample = reading.SerializedRecords(files, split).in_order().batch(_SAMPLE_RECORDS)
        values = manifest.encoding.parse(next(iter(sample)), {label: feature})[label]
        return set(values.numpy().tolist()) == {0, 1}
