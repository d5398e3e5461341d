"""The same job on object storage, on Dataflow and on Flink."""

import contextlib
import json
import os
import subprocess
import sys
import zipfile
from unittest import mock

import apache_beam as beam
import psutil
import pytest

import pipeline
from pipeline.cli import commands
from pipeline.errors import DataError
from pipeline.launch import launcher
from pipeline.output import verification
from pipeline.output.publish import swap
from pipeline.runtime import failures, shipping, storage
from pipeline.runtime.runners import Runner
from pipeline.runtime.scratch import Scratch
from tests.harness import (
    ROOT,
    TABLE_FEATURES,
    TINY,
    Output,
    adult_config,
    checksums,
    configured,
    run_job,
    table_text,
    write,
)

DATAFLOW_LIMIT_BYTES = 10 * 10**6


@pytest.fixture(scope="module")
def adult(tmp_path_factory, data):
    return run_job(tmp_path_factory.mktemp("adult"), **adult_config(data))


def wide(columns):
    return "\n".join(",".join(f"{row}{i}" for i in range(columns)) for row in ("column_", 1, 2))


def test_object_storage_gives_the_same_shards(tmp_path, store, data, adult):
    config = adult_config(data)
    for split, path in config["input"]["files"].items():
        storage.write(f"{store.root}/in/{split}/rows.csv", storage.read(path))
    config["input"]["files"] = {
        "train": f"{store.root}/in/train",
        "test": f"{store.root}/in/test/*.csv",
    }
    output, flags = f"{store.root}/out", [*store.flags, f"--temp_location={store.root}/tmp"]
    launcher.Launch.of(
        configured(tmp_path, None, config), output, Runner.from_flags(flags), overwrite=False
    ).run()
    assert checksums(swap.current(output).as_dict()) == adult.checksums
    assert not list(verification.faults(output))
    assert not [name for name in storage.tree(store.root) if name.startswith(("tmp", "out/."))]


def test_dataflow_gets_one_small_job_and_a_package_that_imports(tmp_path, gcs, capsys):
    Runner.from_flags(gcs.flags)
    storage.write(f"{gcs.root}/wide.csv", wide(1000).encode())
    flags = [
        "--runner=DataflowRunner",
        "--project=some-project",
        "--region=us-central1",
        *gcs.flags,
    ]
    flags += [f"--temp_location={gcs.root}/tmp", f"--template_location={gcs.root}/template"]
    status = commands.execute(
        ["run", f"--input={gcs.root}/wide.csv", f"--output={gcs.root}/out", *flags]
    )
    assert status == 0 and "soft delete" in capsys.readouterr().err  # The emulator has it on.

    staged = storage.tree(f"{gcs.root}/tmp")
    [graph] = [file for name, file in staged.items() if name.endswith("pipeline.pb")]
    template = storage.read(f"{gcs.root}/template")
    assert json.loads(template)["type"] == "JOB_TYPE_BATCH"
    assert graph.size + len(template) < DATAFLOW_LIMIT_BYTES
    assert b"Write/commit" in storage.read(graph.path) and b"Spread blocks" in storage.read(
        graph.path
    )
    assert not storage.tree(f"{gcs.root}/out")

    [wheel] = [file for name, file in staged.items() if name.endswith(".whl")]
    (path := tmp_path / wheel.path.rsplit("/", 1)[1]).write_bytes(storage.read(wheel.path))
    metadata = (
        zipfile.ZipFile(path).read(f"recordmill-{pipeline.__version__}.dist-info/METADATA").decode()
    )
    assert f"apache-beam[aws,gcp]=={beam.__version__}" in metadata
    install = ["pip", "install", "--no-deps", "--no-index", "--target", tmp_path / "site", path]
    subprocess.run([sys.executable, "-m", *install], check=True, capture_output=True)
    script = "import pipeline.launch.job as a, transforms.graph as b; print(a.__file__, b.__file__)"
    files = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path / "site", text=True
    )
    assert files.count(str(tmp_path / "site")) == 2


def test_a_wide_table_takes_no_more_steps(tmp_path):
    def steps(columns):
        settings = configured(tmp_path, wide(columns), {})
        job = launcher.Launch.of(
            settings, str(tmp_path / "out"), Runner.from_flags([]), overwrite=False
        )
        pipeline = beam.Pipeline("FnApiRunner")
        _ = pipeline | job.job
        return len(pipeline.to_runner_api().components.transforms)

    assert steps(1000) == steps(2)


def test_beam_counters_show_the_rows(tmp_path):
    settings = configured(tmp_path, table_text(150) + "too,short\n", {})
    job = launcher.Launch.of(
        settings, str(tmp_path / "out"), Runner.from_flags([]), overwrite=False
    )
    pipeline = beam.Pipeline("FnApiRunner")
    _ = pipeline | job.job
    counters = {
        one.key.metric.name: one.committed for one in pipeline.run().metrics().query()["counters"]
    }
    assert counters == {
        "rows_read": 151,
        "rows_rejected": 1,
        "rows_filtered": 0,
        "rows_written": 150,
    }


def test_a_runner_that_carries_the_shuffled_pieces_gives_the_same_shards(tmp_path, monkeypatch):
    config = {"features": TABLE_FEATURES, "label": "y", "dedupe": ["id"], "sizes": TINY}
    config |= {"group": {"by": "user", "order_by": "id"}, "split": {"method": "random"}}
    text = table_text(200) + table_text(20, seed=1).partition("\n")[2]
    local = run_job(tmp_path, text, **config)
    monkeypatch.setattr(Runner, "scratch", lambda *given: Scratch(f"{given[2]}/scratch", True))
    assert run_job(tmp_path, text, **config).checksums == local.checksums


def flink(folder, *arguments):
    """Runs a command on Flink, and checks that it leaves no process behind."""
    environment = {**os.environ, "STARTED_BY": str(folder)}
    subprocess.run(
        [ROOT / "deploy/flink/run.sh", *arguments], check=True, cwd=folder, env=environment
    )
    found = psutil.process_iter(["environ", "cmdline"], ad_value={})
    left = [one for one in found if (one.info["environ"] or {}).get("STARTED_BY") == str(folder)]
    assert [one.info["cmdline"] for one in psutil.wait_procs(left, timeout=5)[1]] == []


def on_flink(folder, config, *more_flags):
    (folder / "config.yaml").write_text(json.dumps(config))
    flink(folder, "--config", folder / "config.yaml", "--output", folder / "out", *more_flags)
    return Output(folder / "out")


@pytest.mark.slow
def test_flink_gives_the_same_shards(tmp_path, data, adult):
    assert on_flink(tmp_path, adult_config(data)).checksums == adult.checksums


@pytest.fixture
def dataflow(gcs, capsys):
    """Runs locally, or makes a template. Returns the files that it has staged."""
    storage.write(f"{gcs.root}/in/a.csv", table_text(40).encode())
    own = [f"--input={gcs.root}/in", f"--output={gcs.root}/out", *gcs.flags]

    def run(*flags, template=None):
        if template:
            flags += ("--runner=DataflowRunner", "--project=some-project", "--region=us-central1")
            flags += (
                f"--temp_location={gcs.root}/{template}",
                f"--template_location={gcs.root}/{template}/job",
            )
        status, printed = commands.execute(["run", *own, *flags]), capsys.readouterr()
        assert status == 0, printed.err
        return storage.tree(f"{gcs.root}/{template}")

    return run


def graph_in(staged):
    [graph] = [file for name, file in staged.items() if name.endswith("pipeline.pb")]
    return storage.read(graph.path)


def test_a_flex_template_runs_again_with_and_without_overwrite(dataflow, monkeypatch):
    dataflow()
    monkeypatch.setenv("FLEX_TEMPLATE_PYTHON_PY_FILE", "launch.py")
    idle, again = (
        dataflow("--overwrite=false", template="idle"),
        dataflow("--overwrite=true", template="again"),
    )
    assert "job" in idle and b"Write/commit" not in graph_in(idle)
    assert "job" in again and b"Write/commit" in graph_in(again)


def test_a_users_setup_file_does_not_stop_the_package_from_being_shipped():
    options = Runner.from_flags(["--setup_file=./setup.py"]).options
    with shipping.shipped(options):
        [wheel] = options.get_all_options()["extra_packages"]
        assert zipfile.is_zipfile(wheel)


def test_each_run_of_a_classic_template_builds_anew_or_says_why_not(tmp_path, monkeypatch):
    monkeypatch.setattr(Runner, "makes_classic_template", True)
    folder, output = write(tmp_path, table_text(40)), Output(tmp_path / "out")
    runner = Runner.from_flags([f"--temp_location={tmp_path}/tmp"])
    settings = configured(tmp_path, folder, {"features": {"id": "keep"}})
    template = launcher.Launch.of(settings, str(output.path), runner, overwrite=True)

    def run():
        with failures.plain_errors(), beam.Pipeline("FnApiRunner", runner.options) as job:
            _ = job | template.job
        assert not storage.tree(f"{tmp_path}/tmp/recordmill")
        assert not storage.tree(f"{output.path}/.recordmill")

    run()
    (output.path / "train/data.tfrecords-00000-of-00001").write_bytes(b"stale")
    run()
    assert not list(verification.faults(str(output.path)))
    template = launcher.Launch.of(settings, str(output.path), runner, overwrite=False)
    (output.path / "train/data.tfrecords-00000-of-00001").write_bytes(b"stale")
    with pytest.raises(DataError, match=r"00001 is missing or changed"):
        run()
    (folder / "b.csv").write_text(table_text(9))
    with pytest.raises(DataError, match=r"b\.csv has been added or removed since this template"):
        run()


@pytest.mark.parametrize(("state", "is_kept"), [("CANCELLING", True), ("CANCELLED", False)])
def test_an_interrupt_cancels_a_remote_job_and_spares_its_scratch(gcs, monkeypatch, state, is_kept):
    result = mock.Mock(state=state, **{"wait_until_finish.side_effect": KeyboardInterrupt})

    def started(*_):
        storage.write(f"{job.context.scratch.folder}/in use", b"")
        return contextlib.nullcontext(result)

    storage.write(f"{gcs.root}/a.csv", table_text(40).encode())
    flags = [
        "--runner=DataflowRunner",
        "--project=p",
        "--region=r",
        f"--temp_location={gcs.root}/tmp",
    ]
    settings = configured(None, None, {"input": {"files": f"{gcs.root}/a.csv"}})
    job = launcher.Launch.of(
        settings, f"{gcs.root}/out", Runner.from_flags([*flags, *gcs.flags]), overwrite=False
    )
    monkeypatch.setattr(Runner, "started", started)
    with pytest.raises(KeyboardInterrupt):
        job.run()
    result.cancel.assert_called_once()
    assert bool(storage.tree(f"{gcs.root}/tmp")) == is_kept


@pytest.mark.slow
def test_the_job_does_not_grow_with_the_number_of_files(tmp_path):
    def job_bytes(count):
        files = {f"{os.urandom(8).hex()}.csv": f"x,y\n{n},{n}.5\n" for n in range(count)}
        settings, runner = configured(tmp_path, files, {}), Runner.from_flags([])
        job = launcher.Launch.of(settings, str(tmp_path / "out"), runner, overwrite=False)
        pipeline = beam.Pipeline("FnApiRunner")
        _ = pipeline | job.job
        return pipeline.to_runner_api().ByteSize()

    assert job_bytes(6000) < job_bytes(2000) + 20_000


def test_workers_that_could_not_start_stop_the_job(gcs, run):
    storage.write(f"{gcs.root}/a.csv", table_text(40).encode())
    flags = [f"--input={gcs.root}/a.csv", f"--output={gcs.root}/out", *gcs.flags]
    flags += ["--runner=DataflowRunner", "--project=some-project", "--region=us-central1"]
    flags += [f"--temp_location={gcs.root}/tmp", f"--template_location={gcs.root}/job"]
    status, _, errors = run("run", *flags, "--no_use_public_ips")
    assert status == 1 and "private_workers" in errors and not storage.exists(f"{gcs.root}/job")

    assert run("run", *flags, "--no_use_public_ips", "--sdk_container_image=image")[0] == 0
