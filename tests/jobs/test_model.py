"""Seeded tables, configs, files, workers and retries, against the model of the promises."""

import random

import pytest

from tests.harness import run_job
from tests.jobs.test_retries import retry_steps
from tests.model import Case
from tests.steps import Steps

SEEDS = [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 15))]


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
