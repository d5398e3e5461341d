import pytest

from tests.harness import ROOT, Output, adult_config, command, run_job


@pytest.mark.parametrize(
    ("path", "label", "rows"),
    [("penguins/penguins.csv", "species", 344), ("taxi/data.csv", "tips", 15_002)],
)
def test_no_config_is_needed(tmp_path, data, path, label, rows):
    output = run_job(tmp_path, data / path, label=label)
    assert sum(len(output.stored(split)[label]) for split in output.counts) == rows


def test_the_adult_example(tmp_path, data):
    output = run_job(tmp_path, **adult_config(data))
    assert output.manifest["rows"]["written"] == 32_561 + 16_281
    assert output.manifest["splits"]["test"]["classes"] == {"<=50K": 12_435, ">50K": 3_846}


@pytest.mark.slow
def test_the_criteo_example(tmp_path, data):
    flags = ["--config", ROOT / "examples/criteo.yaml", "--input", data / "criteo/train-10k.txt"]
    assert command("run", *flags, "--output", tmp_path).returncode == 0
    output = Output(tmp_path)
    assert sum(output.stored(split)["clicked"].sum() for split in output.counts) == 2_182
