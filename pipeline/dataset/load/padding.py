"""Makes dense tensors of lists, in the forms that rankers and sequence labellers take."""

from collections.abc import Collection, Mapping

from transforms.lazy import Tensor, tf

PadIds = Mapping[str, int]
"""The padding value of each list that is not padded with 0 or the empty string."""


def padded(features: Mapping[str, Tensor], pad_ids: PadIds) -> dict[str, Tensor]:
    """Pads each list to the batch's longest, and adds `NAME_length`."""
    dense = dict(features)
    for name, values in features.items():
        if isinstance(values, tf.SparseTensor):
            values = tf.RaggedTensor.from_sparse(values)
        if isinstance(values, tf.RaggedTensor):
            dense[name] = values.to_tensor(pad_ids.get(name))
            dense.setdefault(f"{name}_length", values.row_lengths())
    return dense


def ranking_lists(
    features: Mapping[str, Tensor], labels: Collection[str], items: list[str], pad_ids: PadIds
) -> dict[str, Tensor]:
    """Pads the lists, and adds a `mask` of the real `items`. Item labels are padded with -1."""
    dense = {
        name: values.to_tensor(-1 if name in labels and name in items else pad_ids.get(name))
        if isinstance(values, tf.RaggedTensor)
        else values
        for name, values in features.items()
    }
    if items:
        dense.setdefault("mask", tf.sequence_mask(features[items[0]].row_lengths()))
    return dense


def frames_and_labels(
    features: Mapping[str, Tensor], frames: str, label: str, pad_ids: PadIds, *, time_major: bool
) -> dict[str, Tensor]:
    """Returns padded frames and labels with their lengths, as a CTC loss takes them.

    `FRAMES_start` is 1 at a sequence's first frame, and 0 elsewhere.
    """
    dense, labels = padded(features, pad_ids), features[label]
    values = tf.cast(dense[frames], tf.float32)
    batch, steps = tf.shape(values)[0], tf.shape(values)[1]
    lengths = dense.get(f"{frames}_length", tf.fill([batch], tf.cast(steps, tf.int64)))
    starts = tf.sequence_mask(tf.minimum(lengths, 1), steps, tf.float32)
    if isinstance(labels, tf.RaggedTensor):
        labels = labels.to_tensor(-1)
    if time_major:
        values = tf.transpose(values, [1, 0, *range(2, values.shape.rank)])
        starts = tf.transpose(starts)
    return dense | {
        frames: values,
        f"{frames}_length": lengths,
        f"{frames}_start": starts,
        f"{label}_length": tf.math.count_nonzero(labels >= 0, axis=1),
        label: labels,
    }
