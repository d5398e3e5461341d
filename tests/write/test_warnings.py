import shutil
from collections import Counter

from pipeline.output.publishing import swap
from pipeline.output.publishing.staging import Staging
from pipeline.prepare.splitting.split_counts import SplitCounts
from pipeline.write import warnings
from tests.harness import ROOT


def test_a_rebuild_of_the_same_request_says_how_many_rows_change_sides(tmp_path):
    output = str(shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path / "output"))
    same = Staging(output, "run", overwrite=True, fingerprint=swap.finished(output).fingerprint)

    def said(staging, **rows):
        return " ".join(warnings.on_moved_rows(staging, SplitCounts(rows=Counter(rows))))

    assert said(same, train=45, eval=8, test=7).startswith("At least 3 rows are in another split")
    assert not said(same, train=48, eval=7, test=5)
    assert not said(Staging(output, "run", overwrite=True, fingerprint="other"), train=60)
