"""Archives, partition folders, and files that are no text."""

import errno
import gzip
import os

import numpy as np
import pandas as pd
import pytest

from pipeline.errors import ConfigError, DataError
from tests.harness import read, stating_size, write, zipped

FRAME = pd.DataFrame({"x": [0.5, 1.5]})
CONTENTS = {
    "csv": FRAME.to_csv(index=False),
    "jsonl": FRAME.to_json(orient="records", lines=True),
    "parquet": FRAME.to_parquet(),
}


@pytest.mark.parametrize("archived", [False, True])
@pytest.mark.parametrize("suffix", CONTENTS)
def test_partition_folders_are_columns(tmp_path, suffix, archived):
    folders = ["region=far%20north/year=2023", "region=__HIVE_DEFAULT_PARTITION__/year=2024"]
    files = {f"{folder}/a.{suffix}": CONTENTS[suffix] for folder in folders}
    reading = read(tmp_path, {"a.zip": zipped(files)} if archived else files)
    assert reading.values == {
        "x": [0.5, 1.5] * 2,
        "region": ["", "", "far north", "far north"],
        "year": [2024, 2024, 2023, 2023],
    }
    assert reading.config.split.key == ("x",)


def test_a_folder_above_the_input_is_no_column_and_a_files_own_column_wins(tmp_path):
    folder = write(tmp_path, {"rate=0.1/x=9/a.csv": CONTENTS["csv"]})
    assert read(tmp_path, folder / "rate=0.1").values == {"x": [0.5, 1.5]}


def test_a_pattern_chooses_members_of_an_archive(tmp_path):
    folder = write(
        tmp_path, {"a.zip": zipped({"./a.csv": "x\n1\n", "README": "Read me.\nOr not."})}
    )
    assert read(tmp_path, folder / "a.zip/*.csv").values == {"x": [1]}
    with pytest.raises(DataError, match="narrow the pattern"):
        read(tmp_path, folder)


def test_a_partition_of_train_is_one_of_every_split(tmp_path):
    folder = write(tmp_path, {f"r={name}/a.csv": "x\n1\n" for name in ("a1", "a2", "b")})
    files = {"train": f"{folder}/r=a*/*.csv", "test": f"{folder}/r=b/*.csv"}
    assert read(tmp_path, None, input={"files": files}).values["r"] == ["a1", "a2", "b"]


def damaged(archive):
    return archive[:40] + bytes([archive[40] ^ 1]) + archive[41:]


@pytest.mark.parametrize(
    ("archive", "error", "message"),
    [
        (stating_size(zipped({"a": "", "b": ""}), 2**32 - 2), DataError, "The limit is 4 GiB"),
        (damaged(zipped({"a.csv": "x\n1\n" * 99})), DataError, r"Cannot read .*a\.zip/a\.csv"),
        (b"x\n1\n", OSError, r"not a zip file.*a\.zip"),
    ],
    ids=["large", "damaged", "none"],
)
def test_an_unusable_archive_is_named(tmp_path, archive, error, message):
    with pytest.raises(error, match=message):
        read(tmp_path, {"a.zip": archive})


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "latin-1"])
@pytest.mark.parametrize(
    "content",
    [
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(500),
        b"SQLite format 3\0" + bytes(500),
        gzip.compress(np.random.default_rng(0).bytes(3000), mtime=0),
    ],
    ids=["xls", "sqlite", "gzip"],
)
def test_a_binary_file_is_called_that(tmp_path, content, encoding):
    with pytest.raises(DataError, match=r"a\.dat is a binary file") as raised:
        read(tmp_path, {"a.dat": content}, input={"encoding": encoding})
    assert "encoding" not in str(raised.value).replace(str(tmp_path), "")


def test_links_are_followed_once(tmp_path):
    folder = write(
        tmp_path, {"in/a.csv": "x\n1\n", "in/sub/b.csv": "x\n2\n", "far/c.csv": "x\n3\n"}
    )
    for name, target in {"linked": "far", "again": "far", "own": "in/sub", "loop": "in"}.items():
        (folder / "in" / name).symlink_to(folder / target)
    for pattern in "in", "in/**/*.csv":
        assert sorted(read(tmp_path, folder / pattern).values["x"]) == [1, 2, 3]


def test_a_link_to_nowhere_and_a_closed_folder_are_errors(tmp_path, monkeypatch, run):
    folder = write(tmp_path, {"a.csv": "x\n1\n", "closed/b.csv": "x\n2\n"})
    (folder / "gone.csv").symlink_to(tmp_path / "nowhere")
    status, _, errors = run("infer", "--input", folder)
    assert status == 1 and "gone.csv" in errors
    (folder / "gone.csv").unlink()

    def scandir(path, real=os.scandir):  # The superuser may read any folder.
        if str(path).endswith("closed"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)
    status, _, errors = run("infer", "--input", folder)
    assert status == 1 and "closed" in errors


@pytest.mark.parametrize("pattern", ["", "**/*.parquet", "data"])
@pytest.mark.parametrize(
    ("name", "marker"),
    [
        ("Delta Lake", "_delta_log/00000000000000000000.json"),
        ("Iceberg", "metadata/v1.metadata.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
    ],
)
def test_a_table_whose_files_hold_deleted_rows_is_named(tmp_path, name, marker, pattern):
    folder = write(tmp_path, {"data/a.parquet": CONTENTS["parquet"], marker: "{}"})
    with pytest.raises(DataError, match=name):
        read(tmp_path, folder / pattern)


def test_a_database_url_and_bytes_that_are_no_text_are_our_errors(tmp_path):
    with pytest.raises(ConfigError, match="sqlite"):
        read(tmp_path, None, input={"files": "sqlite:///rows.db"})
    sounds = {"a.parquet": pd.DataFrame({"wav": [b"RIFF\xff\xfe"]}).to_parquet()}
    with pytest.raises(ConfigError, match="'wav' holds binary"):
        read(tmp_path, sounds, columns={"wav": "string"}, features={"wav": "keep"})


def test_an_archive_within_an_archive_is_read_and_counts_towards_the_limit(tmp_path):
    inner = {f"{name}.csv.zip": zipped({f"{name}.csv": f"x\n{name}\n"}) for name in "12"}
    folder = write(tmp_path, {"a.zip": zipped(inner)})
    assert read(tmp_path, folder).values == {"x": [1, 2]}
    assert read(tmp_path, folder / "a.zip/2.csv.zip").values == {"x": [2]}
    large = {name: stating_size(archive, 3 * 2**30) for name, archive in inner.items()}
    with pytest.raises(DataError, match="The limit is 4 GiB"):
        read(tmp_path, {"a.zip": zipped(large)})
