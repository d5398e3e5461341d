import io

import pandas as pd
import pytest
import tensorflow as tf

from tests.harness import TINY, run_job, table_text


@pytest.mark.slow
def test_the_same_table_gives_the_same_shards_in_every_format(tmp_path):
    frame = pd.read_csv(io.StringIO(table_text(150)))
    frame = frame.assign(x=frame.x.mask(frame.id % 9 == 0), word=frame.word.mask(frame.id % 7 == 0))
    with tf.io.TFRecordWriter(str(tmp_path / "a.tfrecord")) as writer:
        for row in frame.to_dict("records"):
            example = tf.train.Example()
            for name, value in row.items():
                feature = example.features.feature[name]
                if isinstance(value, str):
                    feature.bytes_list.value.append(value.encode())
                elif value == value:
                    (feature.float_list if name == "x" else feature.int64_list).value.append(value)
            writer.write(example.SerializeToString())
    forms = [
        frame.to_csv(index=False),
        {"a.jsonl": frame.to_json(orient="records", lines=True)},
        {"a.parquet": frame.assign(day=pd.to_datetime(frame.day)).to_parquet(row_group_size=40)},
        tmp_path / "a.tfrecord",
    ]
    first, *others = (run_job(tmp_path, files, label="y", sizes=TINY) for files in forms)
    assert first.manifest["rows"]["written"] == 150
    assert [other.checksums for other in others] == [first.checksums] * 3
