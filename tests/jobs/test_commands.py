import os
import pty
import shutil
import signal
import subprocess
import sys

import pytest

import pipeline
from tests.harness import ROOT, Output, command, table_text, write


def test_the_sample_runs_quietly_from_anywhere(tmp_path):
    arguments = [sys.executable, "-m", "pipeline.run", "--runner=DirectRunner"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0
    assert "packaged sample" in done.stdout and "1,200 written, 0 rejected" in done.stdout
    assert all(line.endswith("...") for line in done.stderr.splitlines())
    assert "up to date" in command("run", cwd=tmp_path).stdout
    assert "is whole" in command("verify", tmp_path / "output").stdout


def test_a_terminal_gets_a_progress_bar(tmp_path):
    screen, terminal = pty.openpty()
    arguments = [sys.executable, "-m", "pipeline.run"]
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(
        arguments, cwd=tmp_path, stdout=terminal, stderr=terminal, env=environment
    ):
        shown = b""
        while b"config.yaml" not in shown and b"Error" not in shown:
            shown += os.read(screen, 65536)
    assert "━".encode() in shown and b"Writing" in shown and b"tensorflow" not in shown.lower()


@pytest.mark.slow
def test_a_signal_at_any_stage_of_an_overwrite_leaves_a_whole_output(tmp_path, run):
    output = tmp_path / "out"
    flags = [
        "run",
        "--output",
        output,
        "--overwrite",
        "--input",
        write(tmp_path, table_text(20_000)),
    ]
    assert run("run", "--output", output)[0] == 0
    before = Output(output).checksums
    for stage, number in [
        ("Reading", signal.SIGINT),
        ("Shuffling", signal.SIGKILL),
        ("Saving the graph", signal.SIGTERM),
        ("Saving the graph", signal.SIGKILL),
    ]:
        # The last run may have ended its stage before the signal came, and this one would skip it.
        shutil.rmtree(output / ".recordmill", ignore_errors=True)
        arguments = [sys.executable, "-m", "pipeline", *map(str, flags)]
        with subprocess.Popen(arguments, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
            assert any(line.startswith(stage) for line in process.stderr)
            process.send_signal(number)
            said = process.stderr.read()
        if number != signal.SIGKILL:
            assert process.returncode == 1 and said.splitlines()[-1].startswith("Interrupted")
            # Once Prepare is done, an interrupted run keeps its files for the next one.
            assert bool(list(output.glob(".recordmill/*/*/*"))) == (stage == "Saving the graph")
        assert Output(output).checksums == before
        assert run("verify", output)[0] == 0
    assert run(*flags)[0] == 0
    assert Output(output).manifest["rows"]["written"] == 20_000
    assert not (output / ".recordmill").exists()


@pytest.mark.parametrize(
    ("start", "row", "message"),
    [("x,t", "", "longer than the limit"), ('x,t\n1,"open\n', "2,some text\n", "line 2: a quote")],
    ids=["no line break", "unclosed quote"],
)
def test_a_5_gb_record_is_refused_without_reading_it_all(tmp_path, start, row, message):
    with open(tmp_path / "huge.csv", "w") as file:
        file.write(start + row * 7_000_000)
        file.truncate(5 * 2**30)
    limited = [
        "bash",
        "-c",
        'ulimit -v 4000000; exec "$@"',
        "-",
        sys.executable,
        "-m",
        "pipeline.run",
    ]
    done = subprocess.run(
        [*limited, "--input", "huge.csv"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 1 and message in done.stderr


@pytest.mark.parametrize("flag", [["--dry_run"], ["--dry_run", "true"]])
def test_a_dry_run_shows_rows_and_writes_nothing(tmp_path, run, flag):
    source = write(tmp_path, "part,word\n" + "test,b\n" * 2001 + "train,a\n")
    split = "split={method: column, column: part}"
    status, printed, _ = run(
        "run", *flag, "--input", source, "--set", split, "--output", tmp_path / "out"
    )
    assert status == 0 and "first 2,000 rows" in printed and not (tmp_path / "out").exists()
    lines = [line.split() for line in printed.splitlines()]
    assert ["test", "b"] in lines and ["2"] in lines


def test_a_dry_run_passes_over_the_output_and_says_what_it_left_untried(tmp_path, run):
    source = write(tmp_path, {"a.csv": "t,x\n1,2\n2,3\n", "out/stray.csv": "other\n1\n"})
    flags = ["--input", source, "--output", source / "out", "--set", "features.x=keep"]
    status, printed, _ = run(
        "run", "--dry_run", *flags, "--set", "windows={order_by: t, length: 2}"
    )
    assert status == 0 and "first 2 rows" in printed and "`windows` was not tried" in printed


def test_a_dry_run_finds_what_a_run_would(tmp_path, run):
    source = write(tmp_path, "x,y\n" + "a,1\n" * 9)
    status, _, errors = run(
        "run",
        "--dry_run",
        "--input",
        source,
        "--set",
        "columns.x=float",
        "--set",
        "features.x=keep",
    )
    assert status == 1 and "9 of 9 rows were rejected" in errors
    with pytest.raises(pipeline.ConfigError, match="for the command line"):
        pipeline.build({"input": {"files": source}}, tmp_path / "out", ["--dry_run=true"])
