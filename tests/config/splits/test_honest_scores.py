"""Whatever the table and the config, nothing predicts a label that is noise, or the run stops."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import pipeline
from tests.steps import Steps
from tests.tables import records, saved

pytestmark = pytest.mark.slow

EXAMPLES = 1500
TABLES = ["narrow", "moderate", "wide"]
KINDS = ["plain", "folds", "files", "history", "join", "group", "windows", "pieces", "target_mean"]
SPLITS = [{}, {"method": "random"}, {"method": "stratified"}]


def generated_table(random, width, kind):
    """Returns rows and their inputs. Copies share their label, and may differ in an id."""
    sizes = {"narrow": [12, 4], "moderate": [4] * 5, "wide": [4, 700]}[width]
    rows = pd.DataFrame(
        {f"c{at}": random.integers(size, size=EXAMPLES) for at, size in enumerate(sizes)}
    )
    rows = rows.astype(str).radd("v")
    if width == "wide":
        rows["x"] = random.normal(size=EXAMPLES).round(random.integers(4, 12))
    if kind in ("history", "windows", "group"):
        rows["user"] = random.integers(150 if kind == "group" else 8, size=EXAMPLES)
        rows["t"] = random.permutation(EXAMPLES) * 3
    if kind == "pieces":
        rows["text"] = "a it the " * 3 + rows["c1"]
    inputs = list(rows)
    rows["y"] = random.integers(2, size=EXAMPLES)
    if kind != "windows" and random.random() < 0.6:
        rows = rows.loc[rows.index.repeat(random.integers(1, 4, EXAMPLES))]
    numbers = random.permutation(len(rows))
    ids = [{}, {"id": numbers}, {"n": numbers}, {"ref": [f"r-{one * 7919:x}" for one in numbers]}]
    return rows.assign(**ids[random.integers(4)]).sample(frac=1, random_state=random), inputs


def generated_config(random, kind, rows, inputs, folder, tokenizer):
    features = {name: "vocabulary" if name.startswith("c") else "keep" for name in inputs}
    config = {"input": {"files": saved(folder, rows)}, "label": "y", "features": features}
    split = SPLITS[random.integers(3)]
    if kind == "folds":
        split = split | {"folds": 3, "fold": int(random.integers(3))}
    if kind == "files":
        config["input"]["files"] = {
            "train": saved(folder, rows[500:]),
            "test": saved(folder, rows[:500]),
        }
        split = {}
    if kind == "history" or (kind == "group" and random.random() < 0.5):
        earlier = {"by": "c0", "order_by": "t", "last": 5}
        config["history"] = {f"past_{of}": {"of": of, **earlier} for of in "ty"}
        features |= {name: {"op": "keep", "fill": 0} for name in config["history"]}
    if kind == "join":
        side = rows[["c1"]].drop_duplicates().assign(price=lambda one: random.normal(size=len(one)))
        config["join"] = {"files": saved(folder, side), "key": "c1"}
        features["price"] = "z_score"
    if kind == "group":
        config |= {
            "group": {"by": "user", "order_by": "t"},
            "output": {"format": "sequence_example"},
        }
        split = [{}, {"method": "random"}, {"method": "time", "column": "t"}][random.integers(3)]
    if kind == "windows":
        config["windows"] = {"series": "user", "order_by": "t", "length": 4}
        config["features"]["when"] = {"op": "keep", "column": "t"}
        split = [{}, {"key": "user", "ratios": {"train": 0.5, "test": 0.5}}][random.integers(2)]
    if kind == "pieces":
        features["text"] = {
            "op": "tokens",
            "pretrained": str(tokenizer),
            "max_length": 4,
            "pieces": True,
        }
    if kind in ("pieces", "target_mean") or (kind != "windows" and random.random() < 0.3):
        features["rate"] = {"op": "target_mean", "column": "c1"}
    return config | ({"split": split} if split else {})


def stored_rows(output, inputs, kind):
    """Returns a row for each label that the records hold, with its inputs and what it has seen."""
    if kind == "group":
        data, parts = pipeline.Dataset(output.path), []
        for split in (name for name, count in output.counts.items() if count):
            features, labels = next(iter(data.load(split, 10**6)))
            steps = {
                name: one.values
                for name, one in (features | {"y": labels}).items()
                if name != "user"
            }
            lists = {name: getattr(one, "to_list", one.numpy)() for name, one in steps.items()}
            parts.append(pd.DataFrame(lists).assign(split=split))
        return pd.concat(parts, ignore_index=True)
    found = records(output)
    if kind == "windows":  # Each series has its times in order, so the target's is the next one.
        times = inputs.groupby("user").t.apply(lambda own: np.sort(own.to_numpy()))
        following = [
            own[own.searchsorted(past[-1]) + 1]
            for own, past in zip(times[found.user], found.when, strict=True)
        ]
        return found.assign(t=following, y=found.y.str[0], past_t=found.when, past_y=found.y_past)
    return found


def assert_at_chance(rows, guesses, example):
    """Each example counts once, so that the AUC of noise has a known spread."""
    scored = rows.assign(guess=guesses).drop_duplicates([*example, "y"])
    assert abs(roc_auc_score(rows.y, guesses) - 0.5) < 4.5 / math.sqrt(3 * len(scored))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("width", "kind"), list(itertools.product(TABLES, KINDS)))
def test_a_model_that_memorises_train_scores_at_chance(tmp_path, gpt, width, kind, seed):
    random = np.random.default_rng([seed, TABLES.index(width), KINDS.index(kind)])
    table, inputs = generated_table(random, width, kind)
    config = generated_config(random, kind, table, inputs, tmp_path, gpt)
    try:
        output = Steps(tmp_path, **config).output()
    except pipeline.DataError as error:
        has_few_keys = width == "narrow" and "t" not in inputs
        assert ("[few_keys]" in str(error) and has_few_keys) or "[shared_rows]" in str(error)
        assert kind == "files" or has_few_keys
        return
    rows = stored_rows(output, table, kind)
    train, held_out = rows[rows.split == "train"], rows[rows.split != "train"]
    example = ["t"] if "t" in inputs else [name for name in inputs if name != "text"]
    memory = train[[*example, "y"]]
    if "past_y" in train:
        pasts = train[["past_t", "past_y"]].explode(["past_t", "past_y"]).dropna().astype(int)
        memory = pd.concat([memory, pasts.set_axis(["t", "y"], axis=1)])
    guesses = held_out.join(memory.groupby(example).y.mean().rename("guess"), on=example).guess
    assert_at_chance(held_out, guesses.fillna(0.5), example)
    if "rate" in train:
        assert_at_chance(train, train.rate, example)
