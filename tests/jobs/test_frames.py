"""Tables in memory, and notebooks."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest

import pipeline
from tests.harness import ROOT, Output, run_job, table_text

TEXT = table_text(200).replace(",w3,", ",,")
CONFIG = {"label": "y"}


def frames():
    return {
        "pandas": pd.read_csv(io.StringIO(TEXT), parse_dates=["day"], dtype={"word": "category"}),
        "polars": pl.read_csv(
            io.StringIO(TEXT), try_parse_dates=True, schema_overrides={"word": pl.Categorical}
        ),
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
    columns = {"tags": [["a", "b"], [], ["b"]], "self": [1.5, 2.5, 4.5]}
    config = {"split": {"ratios": {"train": 1}}}
    data = pipeline.build(
        config, tmp_path / "out", data=pd.DataFrame(columns, index=[[5, 2, 9], [1, 4, 2]])
    )
    assert set(data.manifest["features"]) == set(columns)
    rows = pd.DataFrame(columns).to_dict("records")
    of_frame, of_rows = data.transform(pl.DataFrame(columns)), data.transform(rows)
    np.testing.assert_equal(list(of_frame["tags"]), list(of_rows["tags"]))
    respelt = data.transform(pd.DataFrame({" SELF": columns["self"]}))
    np.testing.assert_array_equal(respelt["self"], of_rows["self"])
    np.testing.assert_array_equal(data.transform([{"Self": 1.5}])["self"], of_rows["self"][:1])
    with pytest.raises(pipeline.DataError, match="none of the graph's columns"):
        data.transform(pd.DataFrame({"other": [1]}))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ([{"x": 1}], "not a list"),
        (pd.DataFrame({"x": [1, "a"]}), "column x.*one type"),
        (pd.DataFrame({"x": [2**70]}), "one type that Arrow has"),
        (pd.DataFrame({"x": pd.cut([1, 2], 2)}), "'x' holds values of pandas.interval"),
        (pd.DataFrame({"x": pd.period_range("2024", periods=2)}), "values of pandas.period"),
        (pa.table([[1], [2]], ["x", "x"]), "2 columns called 'x'"),
        (pl.DataFrame({"x": []}), "has no rows"),
    ],
)
def test_what_is_no_table_gets_a_message(tmp_path, frame, message):
    with pytest.raises(pipeline.Error, match=message):
        pipeline.build({}, tmp_path / "out", data=frame)


NOTEBOOK = """if True:
    import io, sys, types
    sys.modules["ipykernel"], sys.stderr = types.ModuleType("ipykernel"), sys.stdout
    import pyarrow as pa, pipeline
    table = pa.table({"<b>": [1.5] * 20, "x": [n / 8 for n in range(20)]})
    data = pipeline.build({}, sys.argv[1], data=table)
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
