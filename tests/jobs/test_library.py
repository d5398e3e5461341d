import io

import apache_beam as beam
import pandas as pd
import pyarrow as pa

import pipeline
from tests.harness import TABLE_FEATURES, Output, table_text, write

TEXT = table_text(120)
COLUMNS = {
    "id": "int",
    "user": "string",
    "day": "timestamp",
    "x": "float",
    "word": "string",
    "y": "string",
}
CONFIG = {"columns": COLUMNS, "features": TABLE_FEATURES, "label": "y"}


def test_preprocess_takes_dicts_rows_and_batches_and_equals_build(tmp_path):
    built = pipeline.build(
        {"input": {"files": write(tmp_path, TEXT)}, **CONFIG}, tmp_path / "built"
    )
    frame = pd.read_csv(io.StringIO(TEXT), parse_dates=["day"])
    dicts = pd.read_csv(io.StringIO(TEXT)).to_dict("records")
    dicts[0]["x"] = str(dicts[0]["x"])
    with beam.Pipeline("FnApiRunner") as job:
        parts = (
            job | "Dicts" >> beam.Create(dicts[:40]),
            job | "Rows" >> beam.Create(dicts[40:80]) | beam.Map(lambda row: beam.Row(**row)),
            job | "Batches" >> beam.Create([pa.RecordBatch.from_pandas(frame[80:])]),
        )
        _ = parts | beam.Flatten() | pipeline.Preprocess(CONFIG, output=tmp_path / "piped")
    assert built.path == str(tmp_path / "built")
    assert Output(tmp_path / "piped").checksums == Output(tmp_path / "built").checksums
