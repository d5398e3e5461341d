"""The text examples, and batching, on public corpora."""

import collections
import gzip
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import pipeline
from tests.harness import ROOT, example


def all_pairs(data, names):
    found = collections.Counter()
    for split in data.manifest["splits"]:
        for batch in data.load(split, 5000):
            found.update(zip(*(map(tuple, batch[name].to_list()) for name in names), strict=True))
    return found


def check_pairs(output, names, rows):
    """The stored pairs are exactly those that the graph makes of the files' own lines."""
    data = pipeline.Dataset(output.path)
    ids = data.transform([dict(zip(names, row, strict=False)) for row in rows])
    expected = collections.Counter(zip(*(map(tuple, ids[name]) for name in names), strict=True))
    assert all_pairs(data, names) == expected


def lines(data):
    return data.decode().removesuffix("\n").split("\n")


@pytest.fixture(scope="module")
def multi30k(tmp_path_factory, data):
    return example(tmp_path_factory.mktemp("multi30k"), "multi30k.yaml", data / "parallel/multi30k")


@pytest.mark.parametrize(("name", "rows"), [("sms.yaml", 5574), ("tweets.yaml", 7613)])
def test_classification_examples(tmp_path, data, name, rows):
    loaded = pipeline.Dataset(example(tmp_path, name, data / "text_classification").path)
    splits = loaded.manifest["splits"]
    assert sum(len(labels) for split in splits for _, labels in loaded.numpy(split, 999)) == rows


def test_multi30k_pairs(multi30k, data):
    sides = [
        [
            line
            for part in ("train", "val")
            for line in lines(
                gzip.decompress((data / f"parallel/multi30k/{part}.{side}.gz").read_bytes())
            )
        ]
        for side in ("en", "de")
    ]
    assert multi30k.counts == {"train": 29_000, "eval": 1014}
    check_pairs(multi30k, ["en", "de"], zip(*sides, strict=True))


def test_newstest_pairs(tmp_path, data):
    output = example(tmp_path, "newstest.yaml", data / "parallel/wmt14")
    sides = [
        lines((data / f"parallel/wmt14/newstest2014.{side}").read_bytes()) for side in ("en", "de")
    ]
    sizes = np.array([[len(line.split()) for line in side] for side in sides])
    kept = (sizes[0] <= 80) & (sizes.max(0) <= 3 * sizes.min(0))
    assert output.manifest["rows"]["read"] == 2737
    check_pairs(output, ["en", "de"], np.array(sides, object).T[kept])


@pytest.mark.slow
def test_tatoeba_pairs(tmp_path, data):
    output = example(tmp_path, "tatoeba_chinese.yaml", data / "parallel/tatoeba")
    rows = lines((data / "parallel/tatoeba/cmn.txt").read_bytes())
    check_pairs(output, ["en", "zh"], [row.split("\t") for row in rows])

    zipfile.ZipFile(data / "parallel/tatoeba/spa-eng.zip").extract("spa-eng/spa.txt", tmp_path)
    output = example(tmp_path, "tatoeba_spanish.yaml", tmp_path / "spa-eng")
    rows = lines((tmp_path / "spa-eng/spa.txt").read_bytes())
    check_pairs(output, ["en", "es"], [row.split("\t") for row in rows])


def padding(batches):
    return 1 - sum(np.count_nonzero(one[side]) for one in batches for side in ("en", "de")) / sum(
        one[side].size for one in batches for side in ("en", "de")
    )


@pytest.fixture(scope="module")
def train_pairs(multi30k):
    [batch] = pipeline.Dataset(multi30k.path).load("train", 29_000)
    return sorted(zip(batch["en"].to_list(), batch["de"].to_list(), strict=True))


def test_bucketed_batches_have_little_padding_and_every_record(multi30k, train_pairs):
    data = pipeline.Dataset(multi30k.path)
    batches = list(data.numpy("train", tokens_per_batch=2048))
    print(
        f"Padding: {padding(batches):.1%}, unbucketed {padding(list(data.numpy('train', 128))):.1%}"
    )
    assert padding(batches) < 0.10
    assert max(one[side].size for one in batches for side in ("en", "de")) <= 2048
    rows = [
        (en[en > 0].tolist(), de[de > 0].tolist())
        for one in batches
        for en, de in zip(one["en"], one["de"], strict=True)
    ]
    assert sorted(rows) == train_pairs
    assert max(len(one["en"]) for one in data.numpy("train", 32, bucket=True)) == 32


def test_packed_batches_have_less_and_every_record(multi30k, train_pairs):
    data = pipeline.Dataset(multi30k.path)
    batches = list(data.numpy("train", 16, pack=128))
    print(f"Padding: {padding(batches):.1%}")
    assert padding(batches) < 0.05
    rows = []
    for batch in batches:
        for row in (
            {name: values[i] for name, values in batch.items()} for i in range(len(batch["en"]))
        ):
            for segment in range(1, row["en_segment_ids"].max() + 1):
                en, de = (row[f"{side}_segment_ids"] == segment for side in ("en", "de"))
                assert row["de_positions"][de].tolist() == list(range(de.sum()))
                rows.append((row["en"][en].tolist(), row["de"][de].tolist()))
    assert sorted(rows) == train_pairs
    with pytest.raises(pipeline.ConfigError, match="`pack` gives it 20"):
        data.load("train", pack=20)


def test_the_seq2seq_view(multi30k):
    data, marks = pipeline.Dataset(multi30k.path), multi30k.fitted("de")
    plain = next(data.numpy("eval", 500))
    inputs, target, weights = next(data.numpy("eval", 500, seq2seq=("en", "de")))
    words = plain["de"][0, : plain["de_length"][0]].tolist()
    assert inputs["decoder_input"][0, : len(words) + 1].tolist() == [marks["start_id"], *words]
    assert target[0][weights[0] == 1].tolist() == [*words, marks["end_id"]]
    np.testing.assert_array_equal(inputs["encoder_input"], plain["en"])
    np.testing.assert_array_equal(inputs["encoder_length"], plain["en_length"])
    np.testing.assert_array_equal(inputs["decoder_length"], weights.sum(axis=1))

    dropped, same_target, _ = next(data.numpy("eval", 500, seq2seq=("en", "de"), word_dropout=0.3))
    changed = dropped["decoder_input"] != inputs["decoder_input"]
    assert (
        set(dropped["decoder_input"][changed]) == {1}
        and 0.25 < changed.sum() / plain["de_length"].sum() < 0.32
    )
    np.testing.assert_array_equal(same_target, target)

    packed = list(data.numpy("eval", 8, seq2seq=("en", "de"), pack=64))
    assert (
        sum((target[weights == 1] == marks["end_id"]).sum() for _, target, weights in packed)
        == 1014
    )
    assert "decoder_segment_ids" in packed[0][0]


@pytest.mark.slow
def test_the_translator_learns_and_decodes(multi30k):
    printed = subprocess.check_output(
        [sys.executable, ROOT / "examples/translate.py", multi30k.path], text=True
    )
    before, after, translation = (line.split(": ")[1] for line in printed.splitlines()[-3:])
    assert float(after) < float(before) / 2 and translation.startswith("ein mann"), printed
