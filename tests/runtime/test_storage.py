"""One suite for a disk, the GCS emulator and MinIO."""

import glob
import os
import random

import boto3
import pytest
import requests
from botocore.exceptions import IncompleteReadError
from botocore.response import StreamingBody

from pipeline.runtime import storage
from tests.harness import write

NAMES = [
    "g/top.csv",
    "g/top.txt",
    "g/sub/deep.csv",
    "g/sub/x/deeper.csv",
    "g/.h/in.csv",
    "g2/o.csv",
]
PATTERNS = [
    *("g", "g/", "g/*", "g/**", "g*", "g/*.csv", "g/**/*.csv", "**/deep*.csv", "g/*/*.csv"),
    *("g/s?b", "g/top.[ct]*", "g/top.[!c]*", "g/.h/*", "g/top.csv", "g/top", "g/su", "no/*"),
]


def names_in(store, pattern=""):
    return [
        one.path.removeprefix(f"{store.root}/") for one in storage.match(f"{store.root}/{pattern}")
    ]


def fill(store, names):
    for name in names:
        storage.write(f"{store.root}/{name}", name.encode())


def test_a_glob_finds_what_pythons_finds(any_store, tmp_path):
    fill(any_store, NAMES)
    folder = write(tmp_path, dict.fromkeys(NAMES, ""))
    for pattern in PATTERNS:
        found = [one.rstrip("/") for one in glob.glob(pattern, root_dir=folder, recursive=True)]
        expected = [
            name for name in NAMES if any(f"{name}/".startswith(f"{one}/") for one in found)
        ]
        assert names_in(any_store, pattern) == sorted(expected), pattern


def test_two_stars_in_a_name_cross_folders(any_store):
    fill(any_store, NAMES)
    assert names_in(any_store, "g/**.csv") == ["g/sub/deep.csv", "g/sub/x/deeper.csv", "g/top.csv"]
    assert names_in(any_store, "g/s**er.csv") == ["g/sub/x/deeper.csv"]


@pytest.mark.parametrize("odd", ["run[1]", "run*", "ru?1", "r n+é%20#"])
def test_an_odd_name_means_itself_and_no_sibling(any_store, odd):
    root = any_store.root
    fill(any_store, ["run1/f", "run1/g", f"{odd}/f", f"{odd}/g", f"{odd}x/f"])
    assert names_in(any_store, odd) == [f"{odd}/f", f"{odd}/g"]
    storage.move({f"{root}/{odd}/g": f"{root}/{odd}/h"})
    assert storage.read(f"{root}/{odd}/h") == f"{odd}/g".encode()
    storage.delete([f"{root}/{odd}/f"])
    assert list(storage.tree(f"{root}/{odd}")) == ["h"]
    storage.delete_tree(f"{root}/{odd}")
    assert names_in(any_store) == sorted(["run1/f", "run1/g", f"{odd}x/f"])


def test_an_absent_file_is_named_as_on_a_disk(any_store):
    fill(any_store, ["gone.csv.bak"])
    path = f"{any_store.root}/gone.csv"
    assert (storage.stat(path), storage.tree(path), storage.exists(any_store.root)) == (
        None,
        {},
        False,
    )
    storage.delete([path])
    with pytest.raises(FileNotFoundError, match=r"gone\.csv"):
        storage.read(path)


def test_an_empty_file_is_a_file(any_store):
    path = f"{any_store.root}/empty"
    storage.write(path, b"")
    storage.move({path: f"{path}2"})
    assert [file.size for file in storage.match(any_store.root)] == [0]
    assert (storage.read(f"{path}2"), list(storage.pieces(f"{path}2"))) == (b"", [])


def test_a_failed_write_leaves_what_was_there(any_store):
    fill(any_store, ["a"])
    with pytest.raises(KeyError), storage.create(f"{any_store.root}/a") as file:
        file.write(b"half")
        raise KeyError
    assert (names_in(any_store), storage.read(f"{any_store.root}/a")) == (["a"], b"a")


def test_a_listing_and_a_single_look_agree_until_the_file_is_written_again(any_store):
    names = [f"many/{index}" for index in range(25)]
    fill(any_store, names)
    listed = {file.path: file for file in storage.match(any_store.root)}
    assert storage.stat_all([*listed, f"{any_store.root}/many/absent"]) == listed
    path = f"{any_store.root}/many/0"
    assert storage.stat(path) == listed[path]
    storage.write(path, b"many/x")
    assert storage.stat(path) != listed[path]


def test_reads_and_seeks_give_the_files_bytes_and_download_little_more(any_store, traffic):
    data, path = os.urandom(3_000_000), f"{any_store.root}/large"
    storage.write(path, data)
    traffic.requests = traffic.downloaded = 0
    assert storage.read(path, 1_000_000, 4096) == data[1_000_000:1_004_096]
    assert traffic.requests <= 2 and traffic.downloaded < 100_000
    with storage.open_file(path) as file:
        assert b"".join(iter(lambda: file.read(5000), b"")) == data
        assert traffic.requests <= 10 and traffic.downloaded < len(data) + 100_000
        draw = random.Random(0)
        for _ in range(20):
            start = max(file.tell() + draw.randint(-90_000, 60_000), 0)
            file.seek(start)
            size = draw.choice([0, 1, 70_000])
            assert file.read(size) == data[start : start + size]
        assert file.seek(-3, os.SEEK_END) == len(data) - 3 and file.read() == data[-3:]


def test_many_files_are_deleted_in_few_requests(any_store, traffic):
    fill(any_store, [f"scratch/{index}" for index in range(30)])
    traffic.requests = 0
    storage.delete_tree(f"{any_store.root}/scratch")
    assert traffic.requests <= 2
    assert names_in(any_store) == []


def test_a_full_disk_names_the_file(tmp_path):
    with (
        pytest.raises(OSError, match=rf"No space left on device: '{tmp_path}/a'"),
        storage.create(f"{tmp_path}/a"),
        open("/dev/full", "wb", buffering=0) as full,
    ):
        full.write(b"x")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_an_interrupted_upload_to_s3_leaves_nothing_to_be_billed(s3):
    with pytest.raises(KeyboardInterrupt), storage.create(f"{s3.root}/large") as file:
        file.write(bytes(40 * 2**20))
        raise KeyboardInterrupt
    client = boto3.client("s3", **s3_settings(s3))
    assert not client.list_multipart_uploads(Bucket="bucket").get("Uploads")
    assert names_in(s3) == []


def s3_settings(store):
    flags = dict(flag.removeprefix("--s3_").split("=") for flag in store.flags)
    return {("aws_" if "key" in name else "") + name: value for name, value in flags.items()}


@pytest.mark.slow
def test_a_reply_of_s3_that_is_cut_short_is_requested_again(s3, monkeypatch):
    fill(s3, ["whole"])
    read, failures = StreamingBody.read, [IncompleteReadError(actual_bytes=1, expected_bytes=5)]

    def read_once_badly(body, *arguments):
        if failures:
            raise failures.pop()
        return read(body, *arguments)

    monkeypatch.setattr(StreamingBody, "read", read_once_badly)
    assert storage.read(f"{s3.root}/whole") == b"whole" and not failures


def test_a_read_only_bucket_names_the_path_and_the_permission(gcs, monkeypatch):
    send = requests.Session.send

    def refuse_writes(session, request, **options):
        response = send(session, request, **options)
        if request.method != "GET":
            response.status_code = 403
            response._content = b'{"error": {"message": "storage.objects.create denied"}}'
        return response

    monkeypatch.setattr(requests.Session, "send", refuse_writes)
    with pytest.raises(PermissionError, match=f"lack a permission.*{gcs.root}/a"):
        fill(gcs, ["a"])
