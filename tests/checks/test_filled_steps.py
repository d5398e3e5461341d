"""A filled step gets no value that is wrong for it."""

import pytest

from pipeline.errors import DataError
from tests.harness import ALL_TRAIN
from tests.steps import Steps

SALES = "day,y\n" + "".join(f"2024-01-{day:02},{day}\n" for day in range(1, 12) if day != 5)
WINDOWS = {"order_by": "day", "length": 2, "every": "1d", "fill": {"y": 0}}


def steps(folder, rows=SALES, fill=None, **config):
    windows = WINDOWS if fill is None else WINDOWS | {"fill": fill}
    return Steps(folder, rows, label="y", windows=windows, split=ALL_TRAIN, **config)


def test_a_column_that_is_joined_by_the_time_is_not_repeated(tmp_path):
    (table := tmp_path / "holidays.csv").write_text("day,holiday\n2024-01-04,1.5\n")
    config = {"join": {"files": str(table), "key": "day"}, "features": {"holiday": "keep"}}
    with pytest.raises(DataError, match=r"(?s)stale_steps.*holiday: null"):
        steps(tmp_path, **config)
    assert steps(tmp_path, fill={"y": 0, "holiday": None}, **config).counts == {"train": 9}


@pytest.mark.parametrize(
    "config",
    [
        {"filters": [{"column": "y", "none_of": [8]}]},
        {"rows": SALES.replace(",8", ","), "input": {"max_rejected": 1}},
    ],
)
def test_a_row_that_is_gone_does_not_come_back_with_a_filled_label(tmp_path, config):
    with pytest.raises(DataError, match="filled_rejects"):
        steps(tmp_path, **config)
    assert steps(tmp_path, fill={}, **config).counts == {"train": 7}


def test_a_filter_of_times_does_not_stop_the_fill(tmp_path):
    assert steps(tmp_path, filters=[{"column": "day", "min": "2024-01-02"}]).counts == {"train": 8}
