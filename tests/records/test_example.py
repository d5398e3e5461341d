import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from pipeline.records import example


@st.composite
def batches(draw):
    rows = draw(st.integers(1, 6))
    shapes = st.sampled_from([(rows,), (rows, 1), (rows, 3), (rows, 2, 40)])
    column = st.one_of(
        arrays.arrays(np.int64, shapes),
        arrays.arrays(np.float32, shapes, elements=st.floats(width=32, allow_nan=False)),
        arrays.arrays(object, shapes, elements=st.binary(max_size=200)),
    )
    return draw(st.dictionaries(st.text(min_size=1), column, min_size=1, max_size=4))


def feature_of(values):
    items = np.asarray(values, object).reshape(-1).tolist()
    if isinstance(items[0], bytes):
        return tf.train.Feature(bytes_list={"value": items})
    return tf.train.Feature(
        **{"float_list" if isinstance(items[0], float) else "int64_list": {"value": items}}
    )


@given(batches())
def test_the_encoder_agrees_with_protobuf(features):
    for row, record in enumerate(example.examples(features).to_pylist()):
        values = {name: feature_of(column[row : row + 1]) for name, column in features.items()}
        expected = tf.train.Example(features={"feature": values})
        assert tf.train.Example.FromString(record) == expected
        assert len(record) == expected.ByteSize()


def test_single_numbers_of_every_size_have_protobufs_own_bytes():
    edges = np.array([0, -1, 1, *(2**bits for bits in range(7, 63, 7)), 127, -(2**63)])
    names = ["a", "b" * 100, "c" * 101, "d" * 112, "eb", "f"]
    features = {name: np.roll(edges, shift) for shift, name in enumerate(names)}
    features |= {"ea": edges.astype(np.float32), "g": np.tile(edges, (2, 1)).T[:, 0]}
    for row, record in enumerate(example.examples(features).to_pylist()):
        values = {name: feature_of(column[row : row + 1]) for name, column in features.items()}
        expected = tf.train.Example(features={"feature": values})
        assert record == expected.SerializeToString(deterministic=True)
