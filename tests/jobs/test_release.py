"""What users of a release rely on: their programs, and the ways to install."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from tests import release_program
from tests.harness import ROOT

pytestmark = pytest.mark.slow


def assert_same(found, expected, key=""):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys(), key
        for name in expected:
            assert_same(found[name], expected[name], f"{key}.{name}")
    elif isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_same(one, other, key)
    elif isinstance(expected, float):
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7, err_msg=key)
    else:
        assert found == expected, key


SAME_SPLITS = ["ops", "time", "column", "group", "windows"]
"""The changelog says that the other builds are split anew, and that all have another order."""


def in_order(records):
    rows = [
        dict(zip(records[0], row, strict=True)) for row in zip(*records[0].values(), strict=True)
    ]
    pairs = [{**row, "label": label} for row, label in zip(rows, records[1], strict=True)]
    return sorted(pairs, key=lambda row: row["customer_id"])


def test_a_program_for_the_first_release_runs_and_keeps_the_splits_that_stay(tmp_path):
    expected = json.loads((ROOT / "tests/fixtures/release-1.json").read_text())
    found = release_program.main(tmp_path)
    calls, expected_calls = found.pop("calls"), expected.pop("calls")
    for name in "classes", "transform":
        assert_same(calls[name], expected_calls[name], name)
    for records in found["group"]["records"].values():  # The changelog has the labels' new padding.
        records[1] = np.where(np.equal(records[1], -100), 0, records[1]).tolist()
    for name, build in expected.items():
        assert found[name]["rows"] == build["rows"]
        for split, records in build["records"].items() if name in SAME_SPLITS else ():
            assert_same(in_order(found[name]["records"][split]), in_order(records), name)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_works_outside_the_checkout(tmp_path, source):
    def run(*command, **options):
        return subprocess.run(
            command, cwd=tmp_path, check=True, capture_output=True, text=True, **options
        ).stdout

    pip, offline = (
        [sys.executable, "-m", "pip"],
        ["--no-deps", "--no-index", "--no-build-isolation"],
    )
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(*pip, "wheel", *offline, package)
        [package] = tmp_path.glob("*.whl")
    run(*pip, "install", *offline, "--target", "site", package)
    installed = {"env": {**os.environ, "PYTHONPATH": str(tmp_path / "site")}}
    (tmp_path / "a.csv").write_text(run(sys.executable, "-m", "pipeline.sample", **installed))
    schema = run("site/bin/recordmill", "infer", "--input", "a.csv", **installed).splitlines()[0]
    assert schema.endswith((tmp_path / "site/pipeline/config/schema.json").as_uri())
    assert (tmp_path / "site/pipeline/config/schema.json").exists()
    version = run("site/bin/recordmill", "--version", **installed).split()[-1]
    assert (tmp_path / f"site/recordmill-{version}.dist-info").exists()
    assert "1,200 written" in run("site/bin/recordmill", "run", **installed)
