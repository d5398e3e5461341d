from pipeline.config import loading
from tests.harness import write


def test_paths_start_at_the_config_and_flags_win(tmp_path):
    folder = write(tmp_path, {"c.yaml": "input: {files: a.csv}\nlabel: y\nseed: 1\n"})
    config = loading.load(folder / "c.yaml", [("seed", 2), ("label.column", "z")])
    assert (config.input.files, config.seed, config.label.column) == ((f"{folder}/a.csv",), 2, "z")
