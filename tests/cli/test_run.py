import subprocess
import sys

import pytest

import pipeline
from pipeline.config import loading
from pipeline.runtime import storage
from pipeline.runtime.runners import Runner
from tests.harness import read, table_text, write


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
        (["--set", "features.x=[bucketize, min_max]"], "min_max cannot follow bucketize"),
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


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--help"], 0, "usage:"),
        (["--set", "sed=1"], 2, "Did you mean 'seed'?"),
        (["--label_column", "nope"], 2, "unknown column 'nope'"),
    ],
)
@pytest.mark.slow
def test_help_and_config_errors_do_not_import_tensorflow(tmp_path, flags, status, message):
    script = (
        "import atexit, sys; from pipeline.cli import commands;"
        " atexit.register(lambda: print('imported:', 'tensorflow' in sys.modules));"
        f" sys.exit(commands.execute(['run', *{flags}]))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == status and message in done.stdout + done.stderr
    assert done.stdout.endswith("imported: False\n")


def test_infer_prints_a_commented_config_that_means_the_same(tmp_path, run):
    source = write(tmp_path, table_text(100).replace("w1,", "NA,"))
    status, printed, _ = run("infer", "--input", source, "--label_column", "y")
    assert status == 0 and "# left out: it looks like an id" in printed and "# has NA" in printed
    (tmp_path / "config.yaml").write_text(printed)
    inferred = read(tmp_path, source, label="y", input={"max_rejected": 0.01}).config
    assert loading.load(tmp_path / "config.yaml").model_dump() == inferred.model_dump()


@pytest.mark.slow
def test_a_config_on_s3_is_read_with_beams_flags(tmp_path, run, s3):
    storage.write(f"{s3.root}/a.csv", table_text(30).encode())
    storage.write(f"{s3.root}/c.yaml", b"input: {files: a.csv}\nlabel: y\n")
    Runner.from_flags(["--s3_endpoint_url=unset"])
    status, printed, errors = run("infer", "--config", f"{s3.root}/c.yaml", *s3.flags)
    assert status == 0 and "label: y" in printed, errors
    Runner.from_flags(["--s3_endpoint_url=unset"])
    with pytest.raises(pipeline.ConfigError, match="is in the way"):
        pipeline.build(f"{s3.root}/c.yaml", write(tmp_path, {"config.yaml": ""}), s3.flags)


def test_an_interrupt_during_the_first_imports_is_one_line(tmp_path):
    script = """if True:
        import runpy, signal, sys
        interrupt = lambda event, args: event == "import" and args[0] == "rich" and signal.raise_signal(2)
        sys.addaudithook(interrupt)
        runpy.run_module("pipeline.run", run_name="__main__")
    """  # noqa: E501
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (
        1,
        "Interrupted. Nothing half-written was published.\n",
    )


def test_infer_and_a_dry_run_end_with_a_stop(tmp_path, run):
    source = write(tmp_path, "day,n\n01/02/2024,1\n03/04/2024,2\n")
    for command in ["infer"], ["run", "--dry_run"]:
        status, _, errors = run(*command, "--input", source)
        assert status == 1 and "[ambiguous_dates]" in errors
