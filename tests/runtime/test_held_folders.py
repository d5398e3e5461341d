import subprocess
import sys

from pipeline.runtime import held_folders
from tests.harness import ROOT

KILLED = """
import os, pathlib, sys
from pipeline.runtime import held_folders
with held_folders.temporary(pathlib.Path(sys.argv[1])) as folder:
    (folder / "half").write_text("of an export")
    os._exit(1)
"""


def test_the_folder_of_a_killed_process_is_removed_and_that_of_a_live_one_stays(tmp_path):
    (tmp_path / "mine").mkdir()
    with held_folders.temporary(tmp_path) as live:
        subprocess.run([sys.executable, "-c", KILLED, tmp_path], cwd=ROOT)
        assert len(list(tmp_path.glob("*/half"))) == 1
        with held_folders.temporary(tmp_path) as later:
            assert set(tmp_path.iterdir()) == {tmp_path / "mine", live, later}
    assert list(tmp_path.iterdir()) == [tmp_path / "mine"]
