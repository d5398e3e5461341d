"""Every byte of every listed file is read exactly once, or the run fails."""

import gzip
import pickle

import pytest

from pipeline.config import loading
from pipeline.errors import ConfigError, DataError
from pipeline.input import readers, sources
from pipeline.input.sources import Source
from pipeline.plan import infer
from pipeline.prepare.reading import read
from pipeline.runtime import storage
from pipeline.runtime.scratch import Scratch
from tests.harness import ALL_TRAIN
from tests.list_runner import flat_map, for_each_key
from tests.steps import Steps

TEXT = b"id,word\n" + b"".join(b"%d,abc\n" % row for row in range(1000, 1300))


def listed(path):
    config = loading.load({"input": {"files": path}})
    resolved = infer.resolve(config, sources.find(config.input))
    return resolved.sources, readers.reader_for(resolved.config.input, resolved.config.columns)


def scans_of(found, reader, size=500):
    return [read.scan(task, reader) for task in read.ranges(found, reader, size)]


def blocks_of(scans, reader, folder, size=500):
    return for_each_key(scans, read.blocks, reader, size, Scratch(str(folder)))


@pytest.mark.parametrize("changed", [TEXT[:908], TEXT.replace(b"abc", b"xyz"), TEXT * 2, None])
def test_a_file_that_changes_after_the_listing_is_named(any_store, tmp_path, changed):
    path = f"{any_store.root}/a.csv"
    storage.write(path, TEXT)
    found, reader = listed(path)
    scans = scans_of(found, reader, 2000)
    blocks = blocks_of(scans, reader, tmp_path)
    storage.write(path, changed) if changed else storage.delete([path])
    for step in [
        lambda: scans_of(found, reader),
        lambda: blocks_of(scans, reader, tmp_path),
        lambda: flat_map(read.read, blocks, reader, 2**24, 0),
        lambda: list(read.first_cells(found, reader, 10, 500)),
    ]:
        with pytest.raises(DataError, match=r"a\.csv has changed since the job listed it"):
            step()


def test_ranges_that_leave_a_gap_or_overlap_are_refused(tmp_path):
    (tmp_path / "a.csv").write_bytes(TEXT)
    found, reader = listed(str(tmp_path / "a.csv"))
    scans = scans_of(found, reader)
    assert sum(block.blob.size for block in blocks_of(scans, reader, tmp_path)) == len(TEXT)
    for at in range(len(scans)):
        for faulty in scans[:at] + scans[at + 1 :], [*scans, scans[at]]:
            with pytest.raises(DataError, match=r"a\.csv do not cover it exactly once"):
                blocks_of(faulty, reader, tmp_path)


def test_a_csv_is_downloaded_about_twice(store, traffic, tmp_path):
    text = b"id,word\n" + (b"1," + b"a" * 997 + b"\n") * 8000
    storage.write(f"{store.root}/a.csv", text)
    found, reader = listed(f"{store.root}/a.csv")
    traffic.downloaded = 0
    blocks = blocks_of(scans_of(found, reader, 2**22), reader, tmp_path)
    assert sum(cells.count for cells in flat_map(read.read, blocks, reader, 2**24, 0)) == 8000
    assert 2 * len(text) <= traffic.downloaded < 2.1 * len(text)


def test_an_object_with_a_content_encoding_is_decompressed(gcs, tmp_path):
    from google.cloud.storage import Client

    for name, data in ("a.csv", TEXT), ("config.yaml", b"seed: 3"):
        blob = Client.create_anonymous_client().bucket("bucket").blob(f"{gcs.root[12:]}/{name}")
        blob.content_encoding = "gzip"
        blob.upload_from_string(gzip.compress(data), "text/plain")
    found, reader = listed(f"{gcs.root}/a.csv")
    cells = flat_map(
        read.read, blocks_of(scans_of(found, reader), reader, tmp_path), reader, 2**24, 0
    )
    assert [one for some in cells for one in some.table["id"].to_pylist()] == [
        *map(str, range(1000, 1300))
    ]
    assert loading.load(f"{gcs.root}/config.yaml").seed == 3


@pytest.mark.slow
def test_on_s3_the_error_names_the_content_encoding(s3):
    client = storage._store(s3.root)._boto
    key = f"{s3.root[12:]}/a.csv"
    client.put_object(Bucket="bucket", Key=key, Body=gzip.compress(TEXT), ContentEncoding="gzip")
    with pytest.raises(DataError, match=r"Content-Encoding gzip.* \.gz"):
        listed(f"{s3.root}/*.csv")


def test_an_absent_image_is_a_reject_and_an_absent_config_a_message(store, tmp_path):
    storage.write(f"{store.root}/a.csv", b"p,n\ngone.png,1\n,2\n")
    options = {"files": f"{store.root}/a.csv", "max_rejected": 1}
    steps = Steps(tmp_path, input=options, columns={"p": "image"}, split=ALL_TRAIN)
    [reject] = steps.prepared.row_counts.examples
    assert (reject["line"], reject["reason"][:13]) == (2, "names no file")
    with pytest.raises(ConfigError, match=r"Cannot read the config .*typo\.yaml: No such file"):
        loading.load(f"{store.root}/typo.yaml")


def test_no_element_holds_all_of_a_splits_images():
    files = [Source(f"/i/{n % 9}/{n}.jpg", 100_000, number=n) for n in range(20_000)]
    reader = readers.reader_for(loading.load({"input": {"format": "images"}}).input)
    tasks = list(read.ranges(reader.arrange(files), reader, 2**24))
    assert [file for source, _ in tasks for file in source.members] == files
    assert max(len(pickle.dumps(task)) for task in tasks) < 20_000
