"""Pretrained tokenizers in whole jobs: from the hub, in the C++ loader, and on Flink."""

import json
import re
import shutil

import pytest

import pipeline
from tests.dataset.test_any_client import exported, in_cpp, strings
from tests.harness import TINY, Output, command, run_job, write
from tests.jobs.test_runners import on_flink
from tests.pretrained import as_jsonl, from_hub, library
from tests.transforms.ops.test_chat import said
from tests.transforms.ops.test_pretrained import odd_texts


@pytest.fixture
def config(tmp_path, bert, gpt):
    rows = [
        {
            "text": text,
            "messages": said(text, str(n)),
            "words": [text, "b"],
            "tags": ["B", str(n % 3)],
        }
        for n, text in enumerate(odd_texts(150))
    ]
    features = {
        "bert": {"op": "tokens", "column": "text", "pretrained": bert, "max_length": 9},
        "gpt": {
            "op": "tokens",
            "column": "text",
            "pretrained": gpt,
            "max_length": 9,
            "pieces": True,
        },
        "messages": {"op": "chat", "pretrained": gpt},
        "words": {"op": "tokens", "pretrained": gpt, "align": "tags"},
    }
    return {"input": {"files": str(write(tmp_path, as_jsonl(rows)))}, "features": features}


@pytest.mark.slow
def test_the_records_do_not_depend_on_how_the_work_is_cut(tmp_path, config, run):
    whole, in_parts = run_job(tmp_path, **config), run_job(tmp_path, sizes=TINY, **config)
    assert whole.records() == in_parts.records() and whole.manifest["rows"]["written"] == 150
    assert run("verify", whole.path)[0] == 0
    assert run("run", "--config", whole.path / "config.yaml", "--dry_run")[0] == 0


@pytest.mark.slow
def test_flink_gives_the_same_shards(tmp_path, config):
    assert on_flink(tmp_path, config).checksums == run_job(tmp_path, **config).checksums


@pytest.mark.slow
def test_bert_is_fetched_by_name_and_takes_raw_text_in_cpp_after_a_move(tmp_path):
    import keras

    name, texts = "google-bert/bert-base-uncased", odd_texts(60)
    oracle = library(from_hub(name), 16)
    files = write(tmp_path, as_jsonl({"text": text} for text in texts))
    features = {"text": {"op": "tokens", "pretrained": name, "max_length": 16, "pad": True}}
    (tmp_path / "config.yaml").write_text(
        json.dumps({"input": {"files": str(files)}, "features": features})
    )
    flags = "--config", tmp_path / "config.yaml", "--output", tmp_path / "built"
    result = command("run", *flags)
    assert result.returncode == 0, result.stderr
    assert "is up to date" in command("run", *flags).stdout
    output = Output(shutil.move(tmp_path / "built", tmp_path / "moved"))
    assert re.search("revision: [0-9a-f]{40}", (output.path / "config.yaml").read_text())

    inputs = {"text": keras.Input([16], dtype="int64", name="text")}
    model = exported(
        pipeline.Dataset(output.path), keras.Model(inputs, {"ids": inputs["text"] + 0})
    )
    shutil.move(output.path / "serving/1", tmp_path / "graph")
    shutil.rmtree(output.path)
    instances, expected = (
        [{"text": text} for text in texts],
        [one.ids for one in oracle.encode_batch(texts)],
    )
    [of_model], [of_graph] = (
        in_cpp(model, strings(*instances)),
        in_cpp(tmp_path / "graph", {"instances": instances}),
    )
    padded = [ids + [0] * (16 - len(ids)) for ids in expected]
    assert [one["ids"] for one in of_model["predictions"]] == padded
    assert [one["text"] for one in of_graph["predictions"]] == padded


@pytest.mark.slow
def test_a_served_model_takes_the_ids_of_another_tokenizer(tmp_path, gpt):
    features = {"text": {"op": "tokens", "pretrained": gpt}}
    model = exported(
        pipeline.Dataset(run_job(tmp_path, as_jsonl([{"text": "a"}]), features=features).path)
    )
    [answer] = in_cpp(model, strings({"text_ids": "[7, 8]"}, {"text_ids": "[9]"}))
    assert answer == {"predictions": [{"text": [7, 8]}, {"text": [9, 2]}]}
