"""Joins and histories in the real job."""

import csv
import dataclasses
import gzip
import json
import os
import subprocess
import sys

import apache_beam as beam
import numpy as np
import pytest
import tensorflow as tf

import pipeline
from pipeline.cli import commands
from tests.harness import ROOT, TINY, Output, run_job, write
from tests.jobs.test_runners import on_flink
from tests.prepare.tables import COLUMNS, random_table

SHUFFLED = dataclasses.replace(TINY, side_input_bytes=0)


@pytest.fixture
def config(tmp_path):
    events = random_table(0, 200, keys=12)
    users = random_table(1, 30, keys=10).drop_duplicates("user")[["user", "tag"]]
    prices = random_table(2, 30, keys=9).drop_duplicates(["shop", "at"])[["shop", "at", "amount"]]
    folder = write(tmp_path, {"events.csv": events.to_csv(index=False)})
    users.to_parquet(folder / "users.parquet", index=False)
    prices.to_csv(folder / "prices.csv", index=False, sep=";")
    by_user = {"by": "user", "order_by": "at"}
    return {
        "input": {"files": str(folder / "events.csv")},
        "columns": COLUMNS,
        "join": [
            {"files": str(folder / "users.parquet"), "key": "user", "prefix": "user_"},
            {"files": str(folder / "prices.csv"), "key": "shop", "as_of": "at", "prefix": "shop_"},
        ],
        "history": {
            "tags": {"of": "tag", "last": 4, **by_user},
            "spent": {"of": "shop_amount", "aggregate": "sum", "within": "2d", **by_user},
        },
        "label": "step",
        "features": {
            "user_tag": "target_mean",
            "shop_amount": "z_score",
            "tags": "vocabulary",
            "spent": "keep",
        },
        "split": {"method": "last", "key": "user", "column": "at"},
    }


@pytest.mark.slow
def test_both_ways_of_joining_give_the_same_shards(tmp_path, config):
    small = run_job(tmp_path, sizes=TINY, **config)
    assert [("lookup" in one) for one in small.manifest["joins"]] == [True, False]
    assert list(small.manifest["prepared"]) == ["shop_amount", "tags", "spent"]
    assert commands.execute(["verify", str(small.path)]) == 0
    config["join"][0]["serving"] = "given"
    large = run_job(tmp_path, sizes=SHUFFLED, **config)
    assert large.checksums == small.checksums
    assert [one["unmatched"] for one in large.manifest["joins"]] == [
        one["unmatched"] for one in small.manifest["joins"]
    ]


@pytest.mark.slow
def test_so_does_flink(tmp_path, config):
    # A compressed file counts as eight times its size, so this one is joined by a shuffle.
    filler = np.random.default_rng(0).bytes(9 * 2**20).hex()
    rows = "".join(f"{user},{user}.5,{filler[user::2000]}\n" for user in range(2000))
    (tmp_path / "large.csv.gz").write_bytes(gzip.compress(f"user,score,filler\n{rows}".encode(), 1))
    config["join"].append({"files": str(tmp_path / "large.csv.gz"), "key": "user"})
    config["features"]["score"] = "keep"
    local = run_job(tmp_path, **config)
    assert "score" in local.manifest["prepared"]
    assert on_flink(tmp_path, config).checksums == local.checksums


@pytest.mark.slow
def test_the_commands_and_the_library_take_them(tmp_path, config, capsys):
    (path := tmp_path / "config.yaml").write_text(json.dumps(config))
    run = ["run", f"--output={tmp_path}/out"]
    assert commands.execute([*run, f"--config={path}", "--dry_run"]) == 0
    assert "user_tag" in capsys.readouterr().out
    assert commands.execute([*run, f"--config={path}"]) == 0
    assert commands.execute([*run, f"--config={tmp_path}/out/config.yaml"]) == 0
    assert "up to date" in capsys.readouterr().out

    with open(config.pop("input")["files"]) as file, beam.Pipeline("FnApiRunner") as job:
        config["columns"] = {"id": "int", **COLUMNS}
        _ = job | beam.Create(csv.DictReader(file)) | pipeline.Preprocess(config, tmp_path / "own")
    assert Output(tmp_path / "own").checksums == Output(tmp_path / "out").checksums


@pytest.mark.slow
def test_the_recommender_is_served_from_a_films_id_and_a_history(tmp_path):
    environment = {name: one for name, one in os.environ.items() if name != "TF_USE_LEGACY_KERAS"}
    example = [sys.executable, ROOT / "examples/recommender_train.py", tmp_path]
    printed = subprocess.check_output(example, text=True, env=environment)
    assert float(printed.split("Test AUC:")[1]) > 0.8

    with open(tmp_path / "films.csv") as file:
        films = list(csv.DictReader(file))
    westerns, comedies = (
        [int(one["film"]) for one in films if one["genres"] == genre]
        for genre in ("Western", "Comedy")
    )
    serve = tf.saved_model.load(str(tmp_path / "served/1")).signatures["serving_default"]
    answer = serve(
        film=tf.constant([westerns[0], comedies[0]], tf.int64),
        liked_films=tf.constant([westerns[1:7]] * 2, tf.int64),
        liked_films_length=tf.constant([6, 6], tf.int64),
        usual_stars=tf.constant([3.2, 3.2]),
    )
    assert answer["probabilities"][0, 1] > 0.5 > answer["probabilities"][1, 1]
