"""Generated column names and empty values, through the build, every loader argument and exports."""

import json
import keyword

import h5py
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import pipeline
from pipeline.cli import commands
from tests.harness import ALL_TRAIN

pytestmark = pytest.mark.slow

ROWS = 8
WORDS = [*keyword.kwlist, "self", "inputs", "name", "a b", "a/b", "a_b", "/", ".", "1", "a:0"]
WORDS += ["цена", "価格", "é", "x-1", "%s", "{x}", "a'b", 'a"b', "a\\b", "a.b", "_", "__init__"]
NAMES = st.sampled_from(WORDS) | st.text("aB /.é犬_-1$", min_size=1, max_size=4).map(str.strip)
TEXTS = st.lists(st.sampled_from(["", "", "a", "a b", "犬 b a"]), min_size=ROWS, max_size=ROWS)


def plain(values):
    """Returns a tensor's or an array's values as lists."""
    listed = values.to_list() if hasattr(values, "to_list") else np.asarray(values).tolist()
    return json.loads(json.dumps(listed, default=bytes.decode))


def rows_of(batches, name, *, is_batched):
    """Returns a feature's value in each record, without padding."""
    rows = []
    for features, *_ in batches:
        values, lengths = plain(features[name]), features.get(f"{name}_length")
        if not is_batched:
            values, lengths = [values], lengths if lengths is None else [lengths]
        rows += values if lengths is None else [v[:n] for v, n in zip(values, lengths, strict=True)]
    return rows


@settings(max_examples=8)
@given(st.lists(NAMES.filter(bool), min_size=7, max_size=7, unique_by=str.casefold), TEXTS)
@example(["class", "from", "lambda", "None", "a/b", "a_b", "in"], [""] * (ROWS - 1) + ["a"])
def test_any_name_and_any_empty_value_reaches_every_reader(tmp_path_factory, names, texts):
    folder, (number, text, words, ids, target, label, weight) = (
        tmp_path_factory.mktemp("any"),
        names,
    )
    lists = [one.split() for one in texts]
    columns = {number: range(ROWS), text: texts, words: lists, ids: texts, target: texts}
    columns |= {label: [0, 1] * (ROWS // 2), weight: [1.5] * ROWS}
    pd.DataFrame(columns).to_json(folder / "a.jsonl", orient="records", lines=True)
    features = {number: "keep", text: "keep", words: "keep", ids: {"op": "tokens"}}
    features[target] = {"op": "tokens", "start": True, "end": True}
    config = {"input": {"files": str(folder / "a.jsonl")}, "features": features}
    config["columns"] = {text: "string", words: {"type": "string", "shape": [None]}}
    config["columns"] |= {ids: "string", target: "string"}
    config |= {"label": label, "weight": weight, "split": ALL_TRAIN}
    data = pipeline.build(config, folder / "out")
    expected = sorted(zip(range(ROWS), texts, lists, map(len, lists), strict=True))

    def check(numbers, own_texts, own_lists, own_ids):
        found = zip(numbers, own_texts, own_lists, map(len, own_ids), strict=True)
        assert sorted(found) == expected

    for options in (
        {},
        {"pad": True},
        {"batch_size": 1, "pad": True, "shuffle": False},
        {"batch_size": 4, "drop_remainder": True, "seed": 1},
        {"batch_size": 3, "bucket": True},
        {"tokens_per_batch": 8, "features": [number, text, words, ids]},
    ):
        is_batched = bool(options.keys() & {"batch_size", "tokens_per_batch"})
        for batches in list(data.load(**options)), list(data.numpy(**options)):
            check(*(rows_of(batches, name, is_batched=is_batched) for name in names[:4]))
    workers = [list(data.numpy(worker=(index, 2), epochs=2)) for index in range(2)]
    assert sorted(rows_of(workers[0] + workers[1], number, is_batched=False)) == sorted(
        [*range(ROWS)] * 2
    )
    packed = list(data.numpy(features=[ids], pack=8))
    assert sum(np.count_nonzero(row[ids]) for row in packed) == sum(map(len, lists))
    for size in None, 3:
        pairs = data.numpy(batch_size=size, seq2seq=(ids, target), word_dropout=0.1)
        assert sum(weights.sum() for *_, weights in pairs) == sum(map(len, lists)) + ROWS

    served = data.transform(
        [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    )
    check(*([plain(value) for value in served[name]] for name in names[:4]))
    data.export(None, folder / "served")
    for to in "parquet", "array_record", "hdf5":
        assert (
            commands.execute(["export", data.path, "--to", to, "--output", str(folder / to)]) == 0
        )
    check(*pq.read_table(folder / "parquet/data").select(names[:4]).to_pydict().values())
    with h5py.File(folder / "hdf5/train-00000.h5") as file:
        assert list(range(ROWS)) in [sorted(np.ravel(values)) for values in file.values()]
