"""Seeded tables, configs, files, workers and retries, against the model of the promises."""

import random

import pytest

from tests.harness import run_job, write
from tests.jobs.test_retries import retry_steps
from tests.model import Case, Events
from tests.model.checks import check, check_folds
from tests.model.events import csv_text
from tests.steps import Steps


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


SEEDS = [0, *map(slow, range(1, 15))]
CACHE_HIT = "The cache has"


@pytest.mark.parametrize("seed", SEEDS)
def test_the_promises_hold(tmp_path, monkeypatch, seed):
    case, draw = Case.of(seed), random.Random(seed)
    without_a_runner = Steps(tmp_path, **case.arguments(2 * seed)).output()
    mode = draw.choice(["in_memory", "multi_threading"])
    flags = [f"--direct_num_workers={draw.randint(1, 3)}", f"--direct_running_mode={mode}"]
    retry_steps(monkeypatch, lambda _: draw.random() < 0.5)
    output = run_job(tmp_path, flags=flags, **case.arguments(2 * seed + 1))
    case.check(output)
    assert output.checksums == without_a_runner.checksums


def build(folder, case, seed, **options):
    """Runs a job on all rows of a case. An even seed joins through a shuffle where it can."""
    files, arguments = case.files(folder, seed), case.arguments(folder, seed)
    return run_job(folder, files, **arguments, **case.config, **options)


@pytest.mark.parametrize(("seed", "split"), [(0, "hash"), slow(1, "time"), slow(2, "last")])
def test_histories_of_joined_and_derived_columns(tmp_path, seed, split):
    case = Events.of(seed, split, history=True)
    check(case, build(tmp_path, case, seed))


@pytest.mark.parametrize(("seed", "split", "history"), [(3, "cuts", True), slow(4, "key", False)])
def test_windows(tmp_path, seed, split, history):
    case = Events.of(seed, split, history=history, windows=True)
    check(case, build(tmp_path, case, seed))


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "split", "folds"), [(5, "stratified", 3), (6, "key", 2)])
def test_folds_partition_train_and_share_a_cache(tmp_path, seed, split, folds):
    case, splits_of_folds = Events.of(seed, split, history=True), []
    arguments = {"files": case.files(tmp_path, seed), **case.arguments(tmp_path, seed)}
    for fold in range(folds):
        held_out = case.in_fold(fold, folds)
        output = run_job(tmp_path, cache=tmp_path / "cache", **arguments, **held_out.config)
        assert (CACHE_HIT in output.notes) == bool(fold)
        splits_of_folds.append(check(held_out, output))
    check_folds(case, splits_of_folds)
    assert output.checksums == run_job(tmp_path, **arguments, **held_out.config).checksums


@pytest.mark.slow
def test_a_cached_run_equals_a_fresh_run(tmp_path):
    seed = 7
    case = Events.of(seed, "cuts", history=True, windows=True)
    features = {name: op for name, op in case.config["features"].items() if name != "scaled"}
    other = case.changed(features=features, output={"num_shards": 2, "compression": "gzip"})
    arguments = {"files": case.files(tmp_path, seed), **case.arguments(tmp_path, seed)}
    first = run_job(tmp_path, cache=tmp_path / "cache", **arguments, **case.config)
    cached = run_job(tmp_path, cache=tmp_path / "cache", **arguments, **other.config)
    assert (CACHE_HIT in first.notes, CACHE_HIT in cached.notes) == (False, True)
    check(case, first)
    check(other, cached)
    assert cached.checksums == build(tmp_path, other, seed).checksums


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "split", "dedupe", "count"), [(8, "hash", True, 2), (9, "cuts", False, 3)]
)
def test_appends_hold_each_row_once(tmp_path, seed, split, dedupe, count):
    case = Events.of(seed, split, dedupe=dedupe)
    folder, batches, shards = write(tmp_path, {}), case.batches(seed, count), {}
    options = {"to": tmp_path / "output", "append": True, "cache": tmp_path / "cache"}
    options |= case.arguments(tmp_path, seed) | case.config
    for number, rows in enumerate(batches):
        (folder / f"{number}.csv").write_text(csv_text(rows))
        output = run_job(tmp_path, folder, **options)
        split_of = check(case, output, *batches[: number + 1])
        assert shards.items() < output.checksums.items()
        shards = output.checksums

    # A renamed file is not new, so this starts no job.
    (folder / "0.csv").rename(folder / "renamed.csv")
    assert run_job(tmp_path, folder, **options).checksums == shards
    if split == "hash":
        assert split_of == check(case, build(tmp_path, case, seed + 1))
