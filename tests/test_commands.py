import os
import pty
import signal
import subprocess
import sys

import pytest

from pipeline import commands
from pipeline.config import loading
from tests.harness import ROOT, Output, command, read, table_text, write


@pytest.fixture
def run(tmp_path, capsys):
    def call(*arguments):
        status = commands.execute([str(one) for one in arguments])
        return status, *capsys.readouterr()

    return call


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


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set", "split.ratio={a: 1}"], "split: unknown key 'ratio'. Did you mean 'ratios'?"),
        (["--set", "split.method=stratify"], "Did you mean 'stratified'?"),
        (
            ["--set", "features.x=zscore"],
            "features.x: unknown op 'zscore'. Did you mean 'z_score'?",
        ),
        (["--set", "features.wrod=vocabulary"], "unknown column 'wrod'. Did you mean 'word'?"),
        (["--set", "features.word=z_score"], "z_score takes float"),
        (["--set", "features.x=[z_score, min_max]"], "at most one fitted op"),
        (["--set", "columns.usr=string"], "Did you mean 'user'?"),
        (["--set", "split.ratios={train: 0.5}"], "must add up to 1"),
        (["--set", "split.ratios={train: 0.5, ../x: 0.5}"], "cannot name a split"),
        (["--set", "input.format=cvs"], "Did you mean 'csv'?"),
        (["--set", "seed"], "key=value"),
        (["--label_column", "dya"], "label: unknown column 'dya'. Did you mean 'day'?"),
        (["--overwrit"], "Unknown flag --overwrit. Did you mean '--overwrite'?"),
        (["--direct_num_worker=2"], "Did you mean '--direct_num_workers'?"),
        (["--label", "y"], "--label_column"),
        (["--runner=Direkt"], "Unexpected pipeline runner"),
        (["--input", "nowhere/*.csv"], "No input file matches"),
        (["--config", "nowhere.yaml"], "Cannot read the config"),
        (["--runner=DataflowRunner", "--project=p"], "needs --region and --temp_location"),
        (
            ["--runner=DataflowRunner", "--project=p", "--region=r", "--temp_location=gs://b/t"],
            "on this machine",
        ),
    ],
)
def test_a_wrong_flag_or_config_is_status_2_with_a_hint(tmp_path, run, flags, message):
    source = write(tmp_path, table_text(30))
    status, _, errors = run("run", "--input", source, "--output", tmp_path / "out", *flags)
    assert status == 2 and message in errors and "Traceback" not in errors
    assert not (tmp_path / "out").exists()


def test_bad_data_is_status_1_and_cannot_steer_the_terminal(tmp_path, run):
    source = write(tmp_path, {"a\x1b[2J.csv": 'x,t\n1,"open\n'})
    status, _, errors = run("run", "--input", source, "--output", tmp_path / "out")
    assert status == 1 and r"a\x1b[2J.csv, line 2" in errors


@pytest.mark.parametrize("flags", ["'--help'", "'--set', 'sed=1'", "'--label_column', 'nope'"])
def test_help_and_config_errors_do_not_import_tensorflow(tmp_path, flags):
    script = (
        "import atexit, sys; from pipeline import commands;"
        " atexit.register(lambda: print('imported:', 'tensorflow' in sys.modules));"
        f" commands.execute(['run', {flags}])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.endswith("imported: False\n")


def test_infer_prints_a_commented_config_that_means_the_same(tmp_path, run):
    source = write(tmp_path, table_text(100).replace("w1,", "NA,"))
    status, printed, _ = run("infer", "--input", source, "--label_column", "y")
    assert status == 0 and "# left out: it looks like an id" in printed and "# has NA" in printed
    (tmp_path / "config.yaml").write_text(printed)
    inferred = read(tmp_path, source, label="y").config
    assert loading.load(tmp_path / "config.yaml").model_dump() == inferred.model_dump()


def test_paths_start_at_the_config_and_flags_win(tmp_path):
    folder = write(tmp_path, {"c.yaml": "input: {files: a.csv}\nlabel: y\nseed: 1\n"})
    config = loading.load(folder / "c.yaml", [("seed", 2), ("label.column", "z")])
    assert (config.input.files, config.seed, config.label.column) == ((f"{folder}/a.csv",), 2, "z")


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
        arguments = [sys.executable, "-m", "pipeline", *map(str, flags)]
        with subprocess.Popen(arguments, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
            assert any(line.startswith(stage) for line in process.stderr)
            process.send_signal(number)
            said = process.stderr.read()
        if number != signal.SIGKILL:
            assert process.returncode == 1 and said.splitlines()[-1].startswith("Interrupted")
            assert not list(output.glob(".recordmill/*/*/*"))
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
