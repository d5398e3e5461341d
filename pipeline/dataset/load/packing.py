"""Packs several short sequences into each row of a fixed length."""

from collections.abc import Mapping

from transforms.lazy import Tensor, tf

POOL = 2048
"""How many records are packed together."""


def pack(
    lists: Mapping[str, Tensor], widths: Mapping[str, int], pad_ids: Mapping[str, int]
) -> dict[str, Tensor]:
    """Returns rows of each list, with `NAME_segment_ids` from 1 and `NAME_positions` from 0.

    The lists [[7, 8], [9]] at a width of 4 give [[7, 8, 9, 0]], with the segment ids
    [[1, 1, 2, 0]] and the positions [[0, 1, 0, 0]]. A record has the same row and id in each list.
    """
    lengths = tf.stack([lists[name].row_lengths() for name in lists], axis=1)
    places = _first_fit(lengths, tf.constant([widths[name] for name in lists], tf.int64))
    rows, segments, packed = places[:, 0], places[:, 1], {}
    for index, (name, values) in enumerate(lists.items()):
        owners = values.value_rowids()
        positions = tf.range(tf.size(owners, tf.int64)) - tf.gather(values.row_starts(), owners)
        columns = tf.gather(places[:, 2 + index], owners) + positions
        cells = tf.stack([tf.gather(rows, owners), columns], axis=1)
        parts = {
            "": values.values,
            "_segment_ids": tf.gather(segments, owners),
            "_positions": positions,
        }
        for suffix, part in parts.items():
            shape = [widths[name], *part.shape[1:]]
            dense = tf.scatter_nd(cells, part, tf.stack([tf.reduce_max(rows) + 1, *shape]))
            packed[name + suffix] = tf.ensure_shape(dense, [None, *shape])
        if name in pad_ids:
            packed[name] = tf.where(packed[f"{name}_segment_ids"] > 0, packed[name], pad_ids[name])
    return packed


def _first_fit(lengths: Tensor, widths: Tensor) -> Tensor:
    """Returns each record's row, its segment id, and its offset in each list.

    The longest records go first, each into the first row that has room. Short records then fill
    the gaps.
    """
    count = tf.shape(lengths)[0]
    order = tf.argsort(tf.reduce_sum(lengths / widths, axis=1), direction="DESCENDING", stable=True)
    # A record also takes one of a row's segment ids, of which there is no shortage.
    needs = tf.concat([tf.ones([count, 1], tf.int64), lengths], axis=1)
    room = tf.concat([[POOL], widths], axis=0)[:, None]

    def place(step: Tensor, used: Tensor, places: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        need = needs[order[step]][:, None]
        row = tf.argmax(tf.reduce_all(used <= room - need, axis=0))
        placement = tf.concat([[row], used[:, row]], axis=0)
        used += need * tf.one_hot(row, count, dtype=tf.int64)
        return step + 1, used, places.write(order[step], placement)

    start = (0, tf.zeros([room.shape[0], count], tf.int64), tf.TensorArray(tf.int64, count))
    shapes = (tf.TensorShape([]), tf.TensorShape([room.shape[0], None]), tf.TensorShape(None))
    places = tf.while_loop(lambda step, *_: step < count, place, start, shapes)[2].stack()
    return tf.reshape(places, [count, room.shape[0] + 1]) + tf.one_hot(
        1, room.shape[0] + 1, dtype=tf.int64
    )
