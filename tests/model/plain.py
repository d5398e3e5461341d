"""One random table and its config, and what the promises say of them."""

import collections
import gzip
import itertools
import json
import random
import statistics
from dataclasses import dataclass

import pytest

import pipeline
from pipeline.runtime.exchange import Sizes

COLUMNS = {
    "id": "int",
    "user": "string",
    "at": "timestamp",
    "x": "float",
    "word": "string",
    "y": "string",
}
FEATURES = {"id": "keep", "x": ["min_max", "z_score"], "word": "vocabulary"}
SPLITS = [
    {"method": "hash"},
    {"method": "hash", "key": "user"},
    {"method": "random"},
    {"method": "stratified"},
    {"method": "time", "column": "at"},
]


@dataclass
class Case:
    """Rows with the same id are copies of each other."""

    rows: list
    config: dict

    @classmethod
    def of(cls, seed):
        draw = random.Random(seed)
        rows = [
            {
                "id": row,
                "user": f"u{draw.randrange(30)}",
                "at": f"2024-01-01T00:00:{draw.randrange(60):02}.{draw.randrange(10)}",
                "x": draw.choices([draw.randrange(-40, 400) / 4, "", "bad"], [30, 3, 1])[0],
                "word": draw.choices(["a", "b", "é", "c d", ""], [8, 4, 2, 2, 1])[0],
                "y": draw.choices(["no", "yes", ""], [20, 10, 1])[0],
            }
            for row in range(draw.randrange(80, 160))
        ]
        rows += draw.choices(rows, k=draw.randrange(30))
        config = {
            "columns": COLUMNS,
            "features": FEATURES,
            "label": "y",
            "filters": [{"column": "x", "min": 0}] if draw.random() < 0.5 else [],
            "dedupe": draw.choice([False, True, ["id"]]),
            "split": {**SPLITS[seed % len(SPLITS)], "ratios": {"train": 0.7, "test": 0.3}},
            "output": {
                "num_shards": draw.choice([None, 1, 3]),
                "compression": draw.choice([None, "gzip"]),
            },
            "seed": draw.randrange(9),
        }
        if config["split"]["method"] != "stratified" and draw.random() < 0.4:
            config["group"] = {"by": "user", "order_by": ["at", "id"]}
        return cls(rows, config)

    def arguments(self, seed):
        """Returns the rows in some order, cut into files of some format, and the config."""
        draw, files = random.Random(seed), {}
        rows = draw.sample(self.rows, len(self.rows))
        bounds = [0, *sorted(draw.sample(range(1, len(rows)), draw.randrange(4))), len(rows)]
        is_json = draw.random() < 0.3
        for number, (start, stop) in enumerate(itertools.pairwise(bounds)):
            if is_json:
                lines = [json.dumps(row) for row in rows[start:stop]]
            else:
                lines = [
                    ",".join(COLUMNS),
                    *(",".join(map(str, row.values())) for row in rows[start:stop]),
                ]
            name, data = (
                f"{number}.{'jsonl' if is_json else 'csv'}",
                draw.choice(["\n", "\r\n"]).join(lines).encode(),
            )
            files |= {f"{name}.gz": gzip.compress(data)} if draw.random() < 0.3 else {name: data}
        sizes = Sizes(draw.choice([900, 10**6]), 1500, 2500, draw.choice([3, 256]))
        return {"files": files, "sizes": sizes, "input": {"max_rejected": 1}, **self.config}

    def fates(self):
        """Returns the rows to be written, and the count of each fate."""
        kept, counts, seen = [], collections.Counter(read=len(self.rows)), set()
        for row in self.rows:
            if row["x"] == "bad":
                fate = "rejected"
            elif self.config["filters"] and row["x"] != "" and row["x"] < 0:
                fate = "filtered"
            elif not row["y"]:
                fate = "rejected"
            else:
                fate = "duplicates" if self.config["dedupe"] and row["id"] in seen else "written"
                seen.add(row["id"])
            counts[fate] += 1
            kept += [row] if fate == "written" else []
        return kept, counts

    def check(self, output):
        kept, counts = self.fates()
        by_id, data = {row["id"]: row for row in kept}, pipeline.Dataset(output.path)
        stored = {split: self._stored(data, split) for split, size in output.counts.items() if size}
        splits = {split: [by_id[row["id"]] for row in rows] for split, rows in stored.items()}

        assert +collections.Counter(output.manifest["rows"]) == counts
        assert len(output.rejects) == counts["rejected"]
        written = [row["id"] for rows in splits.values() for row in rows]
        assert sorted(written) == sorted(row["id"] for row in kept)
        self._check_split(splits["train"], splits.get("test", []))

        numbers = [row["x"] for row in splits["train"] if row["x"] != ""]
        mean, spread = statistics.fmean(numbers), statistics.pstdev(numbers)
        words = collections.Counter(row["word"] for row in splits["train"] if row["word"])
        ids = ["", None, *sorted(words, key=lambda word: (-words[word], word))]
        for split, rows in splits.items():
            served = data.transform(rows)
            for at, (row, found) in enumerate(zip(rows, stored[split], strict=True)):
                assert found == {name: values[at] for name, values in served.items()}
                expected = 0 if row["x"] == "" else (row["x"] - mean) / spread
                assert found["x"] == pytest.approx(expected, abs=1e-5)
                assert found["word"] == ids.index(row["word"] if row["word"] in ids else None)
                assert data.class_names[found["y"]] == row["y"]

    def _stored(self, data, split):
        records = ({**features, "y": label} for features, label in data.load(split, 999))
        [batch] = [
            {name: getattr(tensor, "flat_values", tensor).numpy() for name, tensor in found.items()}
            for found in records
        ]
        return [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]

    def _check_split(self, train, test):
        split, is_grouped = self.config["split"], "group" in self.config
        if is_grouped or split["method"] == "hash":
            key = "user" if is_grouped else split.get("key", "id")
            assert not {row[key] for row in train} & {row[key] for row in test}
        elif split["method"] == "time":
            assert max(row["at"] for row in train) < min(row["at"] for row in test)
        else:
            for classes in (
                [["no"], ["yes"]] if split["method"] == "stratified" else [["no", "yes"]]
            ):
                sizes = [sum(row["y"] in classes for row in rows) for rows in (train, test)]
                assert abs(sizes[0] - 0.7 * sum(sizes)) <= 0.5 + 1e-9
