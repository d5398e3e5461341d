"""The five promises, for each way of making records of several rows."""

import functools

import numpy as np
import pytest

import pipeline
from pipeline.output import verification
from pipeline.output.publish import swap
from tests.harness import TINY, run_job

GROUP = {"group": {"by": "g", "order_by": "t"}}
WAYS = {
    "example": {**GROUP},
    "sequence_example": {**GROUP, "output": {"format": "sequence_example"}},
    "elwc": {"group": {"by": "g"}, "output": {"format": "elwc"}},
    "windows": {"windows": {"series": "g", "order_by": "t", "length": 2}, "split": {"key": "g"}},
}
SETTINGS = {
    "columns": {"g": "int", "t": "int", "x": "float"},
    "features": {"g": "keep", "t": "keep", "x": "z_score"},
    "filters": [{"column": "t", "max": 4}],
    "dedupe": True,
    "sizes": TINY,
}
VALUES = np.random.default_rng(0).normal(size=(40, 6)).round(3)


def files_of(values, count):
    lines = [f"{g},{t},{x}\n" for (g, t), x in np.ndenumerate(values)]
    lines = np.random.default_rng(count).permutation([*lines, lines[0], "1,bad,0\n"])
    return {f"{i}.csv": "g,t,x\n" + "".join(lines[i::count]) for i in range(count)}


@pytest.fixture(scope="module", params=WAYS)
def job(request, tmp_path_factory):
    run = functools.partial(
        run_job, tmp_path_factory.mktemp("job"), **SETTINGS, **WAYS[request.param]
    )
    return run, run(files_of(VALUES, 1))


def rows_of(output, split):
    """Returns the stored x of each (g, t)."""
    records = pipeline.Dataset(output.path).numpy(split)
    return {
        (int(one["g"]), int(t)): x
        for one in records
        for t, x in zip(one["t"], one["x"], strict=True)
    }


def test_no_row_is_lost_and_no_group_crosses_splits(job):
    output = job[1]
    fates = {"read": 242, "written": 200, "rejected": 1, "filtered": 40, "duplicates": 1}
    assert output.manifest["rows"] == fates
    found = [rows_of(output, split) for split in output.counts]
    assert sorted(key for rows in found for key in rows) == list(np.ndindex(40, 5))
    assert sum(len({g for g, _ in rows}) for rows in found) == 40


def test_fitting_sees_train_alone_and_serving_agrees(job):
    rows = rows_of(output := job[1], "train")
    raw = np.array([VALUES[key] for key in rows], np.float32)
    assert output.fitted("x") == pytest.approx(
        {"fill": raw.mean(), "mean": raw.mean(), "std": raw.std()}, 1e-4
    )
    served = pipeline.Dataset(output.path).transform([{"g": 0, "t": 0, "x": x} for x in raw])
    assert served["x"].tolist() == list(rows.values())


def test_the_bytes_do_not_depend_on_files_or_workers(job):
    run, output = job
    assert run(files_of(VALUES, 3), flags=["--direct_num_workers=1"]).checksums == output.checksums


def test_a_failed_overwrite_leaves_the_output_whole(job, monkeypatch):
    def fail(*_):
        raise OSError("The disk is full.")

    (run, output), before = job, job[1].manifest
    monkeypatch.setattr(swap, "publish", fail)
    with pytest.raises(pipeline.DataError, match="disk is full"):
        run(files_of(VALUES + 1, 1), to=output.path, overwrite=True)
    assert output.manifest == before
    assert not list(verification.faults(str(output.path)))


def test_new_data_gets_the_same_kind_of_record(job, tmp_path):
    output = job[1]
    again = run_job(
        tmp_path,
        files_of(VALUES, 2),
        transform_from=str(output.path),
        past=[],
        sizes=TINY,
    )
    assert again.checksums == output.checksums
