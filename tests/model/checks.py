"""Compares what a job has made of `Events` with what is expected of them."""

import collections
import itertools
import statistics

import pytest

import pipeline
from tests.model import expected
from tests.model.events import COLUMNS, FILL, timestamp
from tests.model.expected import ORDER


def check(case, output, *batches):
    """Checks an output of the case's rows, or of batches that were appended in turn.

    Returns the split of each id.
    """
    data, config = pipeline.Dataset(output.path), case.config
    kept, counts = expected.fates(case, list(itertools.chain(*batches)) or case.rows)
    stored = {split: _records(data, split) for split in ORDER}
    assert {split: len(records) for split, records in stored.items()} == output.counts
    assert all(stored.values())

    if "windows" in config:
        split_of, held = _check_windows(case, data, stored, kept)
        counts.update(filtered=len(kept) - held, written=held - len(kept))
    else:
        split_of = _check_rows(case, data, stored, kept, batches[0] if batches else case.rows)
    assert +collections.Counter(output.manifest["rows"]) == +counts
    assert len(output.rejects) == counts["rejected"]
    return split_of


def check_folds(case, splits_of_folds):
    """Checks that the folds partition what is not test, given what `check` returned for each."""
    kept, _ = expected.fates(case, case.rows)
    folds = len(splits_of_folds)
    for row in kept:
        splits = sorted(split_of[row["id"]] for split_of in splits_of_folds)
        assert splits in (["test"] * folds, ["eval"] + ["train"] * (folds - 1)), row


def _records(data, split):
    records = []
    for features, label in data.load(split, 9999, shuffle=False):
        columns = {name: _listed(tensor) for name, tensor in (features | {"y": label}).items()}
        records += [
            dict(zip(columns, values, strict=True))
            for values in zip(*columns.values(), strict=True)
        ]
    return records


def _listed(tensor):
    return tensor.to_list() if hasattr(tensor, "to_list") else tensor.numpy().tolist()


def _check_rows(case, data, stored, kept, first_batch):
    by_id = {row["id"]: row for row in kept}
    placed = [(record["id"], split) for split in ORDER for record in stored[split]]
    assert sorted(number for number, _ in placed) == sorted(row["id"] for row in kept)
    split_of = dict(placed)
    assert set(placed) == set(split_of.items()), "Copies must share a split."
    _check_split(case.config["split"], kept, split_of)

    fitted = [row for row in expected.fates(case, first_batch)[0] if split_of[row["id"]] == "train"]
    scale, records, requests = _scale(fitted), list(itertools.chain(*stored.values())), []
    for record in records:
        row = _with_histories(case, by_id[record["id"]], kept, split_of, record.get("seen_kept"))
        label = data.class_names.index(row["y"])
        _assert_close(record, _features(case, row, scale) | {"y": label})
        requests.append(_request(case, row))

    served = data.transform(requests)
    for name in case.config["features"].keys() - {"seen_kept", "paid_kept", "band"}:
        values = [record[name] for record in records]
        assert served[name].tolist() == pytest.approx(values, rel=1e-5, abs=1e-5), name
    return split_of


def _check_windows(case, data, stored, kept):
    """Also returns how many rows are in some window."""
    if "cuts" in case.config["split"]:
        split_of = {row["id"]: expected.split_by_cuts(row) for row in kept}
    else:
        user_of = {row["id"]: row["user"] for row in kept}
        found = {user_of[record["id"][0]]: split for split in ORDER for record in stored[split]}
        split_of = {row["id"]: found.get(row["user"], "train") for row in kept}
    rows = [_with_histories(case, row, kept, split_of) for row in kept]
    windows = list(expected.windows(rows, case.config["windows"], split_of))

    # A row is fitted once, with the first window that holds it.
    first_split = {}
    for split, past, horizon in windows:
        for row in past + horizon:
            first_split.setdefault(row["id"], split)
    scale = _scale([row for row in rows if first_split.get(row["id"]) == "train"])

    records = {(split, *record["id"]): record for split in ORDER for record in stored[split]}
    names = [(split, *(row["id"] for row in past)) for split, past, _ in windows]
    assert sorted(records) == sorted(names)
    assert sum(map(len, stored.values())) == len(windows)
    for name, (_, past, horizon) in zip(names, windows, strict=True):
        steps = [_features(case, row, scale) for row in past]
        wanted = {feature: [step[feature] for step in steps] for feature in steps[0]}
        for label, labelled in ("y_past", past), ("y", horizon):
            wanted[label] = [data.class_names.index(row["y"]) for row in labelled]
        _assert_close(records[name], wanted)
    return split_of, len(first_split)


def _check_split(rule, rows, split_of):
    parts = {split: [row for row in rows if split_of[row["id"]] == split] for split in ORDER}
    if "cuts" in rule:
        assert split_of == {row["id"]: expected.split_by_cuts(row) for row in rows}
    elif rule.get("method") == "time":
        for before, after in itertools.pairwise(parts.values()):
            assert max(row["at"] for row in before) < min(row["at"] for row in after)
    elif rule.get("method") == "last":
        held_out = [split for split, count in rule["last"].items() for _ in range(count)]
        for user, steps in expected.series(rows).items():
            tail = held_out if user and len(steps) > len(held_out) else []
            splits = ["train"] * (len(steps) - len(tail)) + tail
            # Rows of one instant may come in any order, so only their times are compared.
            wanted = zip((row["at"] for row in steps), splits, strict=True)
            assert sorted((row["at"], split_of[row["id"]]) for row in steps) == sorted(wanted)
    elif rule.get("method") == "stratified":
        _check_shares(rule, rows, parts)
    elif "key" in rule:
        users = [{row["user"] for row in part} - {None} for part in parts.values()]
        assert sum(map(len, users)) == len(set().union(*users))


def _check_shares(rule, rows, parts):
    """Each of a split's two ends may be off by half of the largest set of copies."""
    shares = dict(rule["ratios"])
    if "folds" in rule:
        shares["eval"] = shares["train"] / rule["folds"]
        shares["train"] -= shares["eval"]
    copies = max(collections.Counter(row["id"] for row in rows).values())
    for label, total in collections.Counter(row["y"] for row in rows).items():
        for split in "eval", "test":
            size = sum(row["y"] == label for row in parts[split])
            assert abs(size - shares[split] * total) <= copies


def _with_histories(case, row, rows, split_of, seen=None):
    """Rows of one instant may come in any order, so the stored list `seen` settles theirs."""
    histories = {}
    for name, rule in case.config.get("history", {}).items():
        earlier = expected.visible(row, rows, rule, split_of)
        latest = earlier[-rule.get("last", 0) :]
        if "last" in rule and seen is not None:
            by_id = {other["id"]: other for other in earlier}
            allowed = collections.Counter(other["id"] for other in earlier)
            assert collections.Counter(seen) <= allowed, f"{row} reads a row that it may not."
            chosen = [by_id[number] for number in seen]
            assert [other["at"] for other in chosen] == [other["at"] for other in latest]
            latest = chosen
        histories[name] = expected.history(row, latest, rule)
    return row | histories


def _scale(rows):
    costs = [row["cost"] for row in rows if row["cost"] is not None]
    mean, spread = statistics.fmean(costs), statistics.pstdev(costs)
    return lambda cost: 0 if cost is None else (cost - mean) / spread


def _features(case, row, scale):
    features = {"id": row["id"], "band": row["band"].encode(), "scaled": scale(row["cost"])}
    return {
        name: features[name] if name in features else _filled(row[op["column"]])
        for name, op in case.config["features"].items()
    }


def _filled(value):
    if isinstance(value, list):
        return list(map(_filled, value))
    return FILL if value is None else value


def _request(case, row):
    """Returns the columns of the file, and those that the graph cannot make."""
    given = ["size", "shop"] if case.joins[0]["serving"] == "given" else []
    names = [*COLUMNS, "price", *given, *case.config.get("history", {})]
    return {name: row[name] for name in names} | {"at": timestamp(row["at"])}


def _assert_close(record, wanted):
    assert record.keys() == wanted.keys()
    for name, value in wanted.items():
        is_exact = name in ("id", "band", "seen_kept")
        close = value if is_exact else pytest.approx(value, rel=1e-5, abs=1e-5)
        assert record[name] == close, (name, record["id"])
