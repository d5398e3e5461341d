"""A job whose rows contradict its sample."""

import contextlib

import pytest

import pipeline
from tests.harness import Output, write

CELLS = [f"{row % 997}" for row in range(60_000)]


@pytest.fixture
def late_fraction(tmp_path):
    """The sample takes the first and the last third of the file, and the fraction lies between."""
    return write(tmp_path, "\n".join(["v", *CELLS[:30_000], "1.5", *CELLS[30_000:]]) + "\n")


def test_a_local_job_starts_again_and_is_then_up_to_date(tmp_path, run, late_fraction):
    output = tmp_path / "output"
    status, out, err = run("run", "--input", late_fraction, "--output", output)
    assert status == 0 and "60,001 written" in out
    assert (out + err).count("'v' has '1.5', so it is float and not int. Starting again.") == 1
    assert Output(output).manifest["columns"]["v"] == {"type": "float"}
    assert not (output / ".recordmill").exists()
    for flags in ["--input", late_fraction], ["--config", output / "config.yaml"]:
        assert "is up to date" in run("run", *flags, "--output", output)[1]


def test_a_remote_job_fails_with_the_lines_to_paste(tmp_path, monkeypatch, late_fraction):
    monkeypatch.setattr("pipeline.runtime.runners._LOCAL", ())
    monkeypatch.setattr("pipeline.runtime.shipping.shipped", lambda _: contextlib.nullcontext())
    with pytest.raises(pipeline.DataError, match=r"run again:\n  columns: \{v: float\}"):
        pipeline.build(
            {"input": {"files": late_fraction}}, tmp_path / "output", ["--runner=FnApiRunner"]
        )
    assert not (tmp_path / "output/manifest.json").exists()
