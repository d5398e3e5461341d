"""The same job on object storage, on Dataflow and on Flink."""

import json
import subprocess
import sys
import zipfile

import apache_beam as beam
import pytest

from pipeline import cli, launch
from pipeline.output import swap, verification
from pipeline.runtime import storage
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
    launch.Launch.of(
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
    status = cli.execute(
        ["run", f"--input={gcs.root}/wide.csv", f"--output={gcs.root}/out", *flags]
    )
    assert (status, capsys.readouterr().err) == (0, "")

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
    metadata = zipfile.ZipFile(path).read("recordmill-0.1.0.dist-info/METADATA").decode()
    assert f"apache-beam[aws,gcp]=={beam.__version__}" in metadata
    install = ["pip", "install", "--no-deps", "--no-index", "--target", tmp_path / "site", path]
    subprocess.run([sys.executable, "-m", *install], check=True, capture_output=True)
    script = "import pipeline.job as a, transforms.graph as b; print(a.__file__, b.__file__)"
    files = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path / "site", text=True
    )
    assert files.count(str(tmp_path / "site")) == 2


def test_a_wide_table_takes_no_more_steps(tmp_path):
    def steps(columns):
        settings = configured(tmp_path, wide(columns), {})
        job = launch.Launch.of(
            settings, str(tmp_path / "out"), Runner.from_flags([]), overwrite=False
        )
        pipeline = beam.Pipeline("FnApiRunner")
        _ = pipeline | job.job
        return len(pipeline.to_runner_api().components.transforms)

    assert steps(1000) == steps(2)


def test_beam_counters_show_the_rows(tmp_path):
    settings = configured(tmp_path, table_text(150) + "too,short\n", {})
    job = launch.Launch.of(settings, str(tmp_path / "out"), Runner.from_flags([]), overwrite=False)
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


def on_flink(folder, config):
    (folder / "config.yaml").write_text(json.dumps(config))
    flags = ["--config", folder / "config.yaml", "--output", folder / "out"]
    subprocess.run([ROOT / "deploy/flink/run.sh", *flags], check=True, cwd=folder)
    return Output(folder / "out")


@pytest.mark.slow
def test_flink_gives_the_same_shards(tmp_path, data, adult):
    assert on_flink(tmp_path, adult_config(data)).checksums == adult.checksums
