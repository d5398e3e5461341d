"""Tables in memory, and notebooks."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pytest

import pipeline
from tests.harness import ROOT, Output, run_job, table_text

TEXT = table_text(200).replace(",w3,", ",,")
CONFIG = {"label": "y"}


def frames():
    return {
        "pandas": pd.read_csv(io.StringIO(TEXT), parse_dates=["day"], dtype={"word": "category"}),
        "polars": pl.read_csv(io.StringIO(TEXT), try_parse_dates=True),
        "arrow": pyarrow.csv.read_csv(io.BytesIO(TEXT.encode())),
    }


@pytest.fixture(scope="module")
def from_file(tmp_path_factory):
    return run_job(tmp_path_factory.mktemp("frames"), TEXT, **CONFIG)


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow"])
def test_a_frame_gives_the_shards_and_the_features_that_its_file_gives(tmp_path, from_file, kind):
    data = pipeline.build(CONFIG, tmp_path / "out", data=frames()[kind])
    assert Output(tmp_path / "out").checksums == from_file.checksums
    rows = pd.read_csv(io.StringIO(TEXT), dtype=str, keep_default_na=False).to_dict("records")
    np.testing.assert_equal(data.transform(frames()[kind]), data.transform(rows))


def test_lists_in_a_frame_and_a_filtered_frames_index_do_no_harm(tmp_path):
    columns = {"tags": [["a", "b"], [], ["b"]], "x": [1.5, 2.5, 4.5]}
    config = {"split": {"ratios": {"train": 1}}}
    data = pipeline.build(config, tmp_path / "out", data=pd.DataFrame(columns, index=[5, 2, 9]))
    assert set(data.manifest["features"]) == set(columns)
    rows = pd.DataFrame(columns).to_dict("records")
    of_frame, of_rows = data.transform(pl.DataFrame(columns)), data.transform(rows)
    np.testing.assert_equal(list(of_frame["tags"]), list(of_rows["tags"]))


def test_what_is_no_table_gets_a_message(tmp_path):
    with pytest.raises(pipeline.ConfigError, match="not a list"):
        pipeline.build({}, tmp_path / "out", data=[{"x": 1}])
    with pytest.raises(pipeline.DataError, match=r"column x.*one type"):
        pipeline.build({}, tmp_path / "out", data=pd.DataFrame({"x": [1, "a"]}))


NOTEBOOK = """if True:
    import io, sys, types
    sys.modules["ipykernel"], sys.stderr = types.ModuleType("ipykernel"), sys.stdout
    import pyarrow as pa, pipeline
    data = pipeline.build({}, sys.argv[1], data=pa.table({"<b>": [1.5] * 20, "x": range(20)}))
    print(data._repr_html_())
"""


@pytest.mark.slow
def test_a_notebook_shows_progress_and_a_summary_and_no_log(tmp_path):
    command = [sys.executable, "-c", NOTEBOOK, tmp_path / "<out>"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True)
    progress, shown = done.stdout.split("<pre>")
    assert progress.split() == [
        "Reading...",
        "Shuffling...",
        "Saving",
        "the",
        "graph...",
        "Writing...",
    ]
    assert "Read 20 rows" in shown and "&lt;out&gt;" in shown
    assert not done.stderr
