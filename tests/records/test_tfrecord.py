import io

import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from pipeline.errors import DataError
from pipeline.records import tfrecord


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
