import io

import pandas as pd
import pytest

from pipeline.config import loading
from pipeline.errors import DataError
from tests.harness import ALL_TRAIN, TINY, run_job, table_text, write

TEXT = table_text(400)
FRAME = pd.read_csv(io.StringIO(TEXT))


def rows_by_split(tmp_path, text=TEXT, **config):
    output = run_job(tmp_path, text, features={"id": "keep"}, sizes=TINY, **config)
    return output, {name: FRAME.iloc[output.stored(name)["id"]] for name in output.counts}


def test_a_column_added_later_moves_no_row(tmp_path):
    first, before = rows_by_split(tmp_path)
    saved = loading.parse_yaml((first.path / "config.yaml").read_text(), "")
    wider = FRAME.assign(extra=7).to_csv(index=False)
    _, after = rows_by_split(tmp_path, wider, split=saved["split"], columns=saved["columns"])
    assert all(set(before[name].id) == set(after[name].id) for name in before)


def test_the_manifest_counts_and_weighs_stratified_classes(tmp_path):
    output, splits = rows_by_split(tmp_path, split={"method": "stratified"}, label="y")
    for name, share in ("train", 0.8), ("eval", 0.1), ("test", 0.1):
        counts = splits[name].y.value_counts()
        assert (abs(counts - share * FRAME.y.value_counts()) < 1).all()
        assert output.manifest["splits"][name]["classes"] == counts.to_dict()
    weights = len(splits["train"]) / (2 * splits["train"].y.value_counts())
    assert output.manifest["label"]["class_weights"] == pytest.approx(weights.to_dict())


def test_eval_is_carved_out_of_train_and_dedupe_keeps_trains_copy(tmp_path):
    folder = write(
        tmp_path,
        {"a.csv": TEXT, "b.csv": "\n".join(TEXT.splitlines()[:9]) + "\n0,u,2024-01-01,1,w,no"},
    )
    files = {"test": str(folder / "b.csv"), "train": str(folder / "a.csv")}
    split = {"method": "random", "ratios": {"train": 0.9, "eval": 0.1}}
    output = run_job(
        tmp_path, input={"files": files}, split=split, dedupe=True, features={"id": "keep"}
    )
    assert output.counts == {"train": 360, "eval": 40, "test": 1}
    assert output.manifest["rows"]["duplicates"] == 8


def test_limit_and_file_order_with_gzip(tmp_path):
    settings = {"shuffle": False, "compression": "gzip", "num_shards": 2}
    output, splits = rows_by_split(tmp_path, input={"limit": 90}, output=settings, split=ALL_TRAIN)
    assert splits["train"].id.tolist() == list(range(90))
    assert list(output.checksums) == [f"train/data.tfrecords-0000{i}-of-00002.gz" for i in (0, 1)]


def test_an_empty_train_is_an_error_and_another_a_warning(tmp_path):
    with pytest.raises(DataError, match=r"'train' has no rows .*400 filtered"):
        run_job(tmp_path, TEXT, filters=[{"column": "x", "min": 1e6}])
    text = "x,same\n" + "".join(f"{x}.5,1\n" for x in range(200))
    assert {"empty_split", "uneven_split"} <= {
        *run_job(tmp_path, text, split={"key": "same"}).codes
    }
