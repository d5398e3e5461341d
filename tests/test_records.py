import io

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from pipeline.errors import DataError
from pipeline.records import example, tfrecord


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
    for row, record in enumerate(example.encode(features).to_pylist()):
        values = {name: feature_of(column[row : row + 1]) for name, column in features.items()}
        expected = tf.train.Example(features={"feature": values})
        assert tf.train.Example.FromString(record) == expected
        assert len(record) == expected.ByteSize()


@given(st.lists(st.binary(max_size=300), min_size=1, max_size=30))
def test_framing_is_tensorflows(tmp_path, records):
    with tf.io.TFRecordWriter(str(tmp_path / "records")) as writer:
        for record in records:
            writer.write(record)
    framed = tfrecord.frame(pa.array(records, pa.binary())).to_pybytes()
    assert framed == (tmp_path / "records").read_bytes()
    assert list(tfrecord.read(io.BytesIO(framed), "file")) == records


def test_damage_is_reported_with_its_offset():
    framed = bytearray(tfrecord.frame(pa.array([b"one", b"two"])))
    with pytest.raises(DataError, match="cut short in the record at byte 19"):
        list(tfrecord.read(io.BytesIO(framed[:-2]), "file"))
    framed[32] ^= 1
    with pytest.raises(DataError, match="damaged record at byte 19"):
        list(tfrecord.read(io.BytesIO(framed), "file"))
