"""Random events with two side tables, and configs that derive, join and look back on them."""

import dataclasses
import datetime
import random

from tests.harness import TINY, write

FILL = -9999
"""What the features store for a missing number."""
COLUMNS = {
    "id": "int",
    "user": "string",
    "at": "timestamp",
    "code": "string",
    "x": "float",
    "stars": "int",
}
DERIVE = {
    "item": "lower(code)",
    "cost": "x * price",
    "density": "cost / size",
    "band": "CASE WHEN cost < 20 THEN 'low' WHEN cost >= 20 THEN shop || '-high' END",
    "y": "CASE WHEN stars >= 4 THEN 'yes' WHEN stars < 4 THEN 'no' END",
}
CUTS = {"eval": 26, "test": 33}
"""The minute at which each later split starts."""
WITHIN = 6
"""How many minutes back the histories that have a `within` reach."""
AGGREGATES = ["count", "sum", "mean", "min", "max", "time_since"]


def timestamp(minute):
    """Writes a minute as a time. Minute 20 is the start of a year."""
    start = datetime.datetime(2023, 12, 31, 23, 40)
    return None if minute is None else (start + datetime.timedelta(minutes=minute)).isoformat()


RATIOS = {"train": 0.6, "eval": 0.2, "test": 0.2}
SPLITS = {
    "hash": {"method": "hash", "ratios": RATIOS},
    "key": {"key": "user", "ratios": RATIOS},
    "stratified": {"method": "stratified", "ratios": RATIOS},
    "time": {"method": "time", "column": "at", "ratios": RATIOS},
    "cuts": {"method": "time", "column": "at", "cuts": {n: timestamp(m) for n, m in CUTS.items()}},
    "last": {"method": "last", "key": "user", "column": "at", "last": {"eval": 2, "test": 1}},
}


def csv_text(rows):
    """Returns a CSV of rows, whose times are minutes and whose missing values are None."""

    def cell(name, value):
        return "" if value is None else timestamp(value) if name in ("at", "since") else str(value)

    lines = [rows[0], *([cell(name, value) for name, value in row.items()] for row in rows)]
    return "".join(",".join(line) + "\n" for line in lines)


def kept_as_is(column):
    return {"op": "keep", "column": column, "fill": FILL}


@dataclasses.dataclass(frozen=True)
class Events:
    """Rows with the same id are copies of each other.

    Attributes:
        items: A side table whose key is derived.
        prices: A side table by time, whose key comes from `items`.
        joins: The options of the two joins.
    """

    rows: list
    items: list
    prices: list
    joins: list
    config: dict

    @classmethod
    def of(cls, seed, split, *, history=False, windows=False, **settings):
        """Draws a case with one of `SPLITS`. The settings replace those that it draws."""
        draw = random.Random(seed)
        items = [
            {"item": f"i{item}", "size": draw.choice([None, 0, 2, 4, 5]), "shop": f"s{item % 5}"}
            for item in range(12)
        ]
        prices = [
            {"seller": f"s{shop}", "since": minute, "price": draw.choice([None, *range(1, 12)])}
            for shop in range(4)
            for minute in [draw.randrange(4), *draw.sample(range(4, 45), 8)]
        ]
        joins = [
            {
                "key": "item",
                "columns": {"item": "string", "size": "int", "shop": "string"},
                "unmatched": draw.choice(["missing", "reject"]),
                "serving": draw.choice(["lookup", "given"]),
            },
            {
                "key": {"shop": "seller"},
                "as_of": {"at": "since"},
                "columns": {"seller": "string", "since": "timestamp", "price": "float"},
            },
        ]
        # A series cannot have two rows at one time, and `last` may put copies in two splits.
        dedupes = [True, ["id"]] if windows or split == "last" else [False, True, ["id"]]
        config = {
            "columns": COLUMNS,
            "derive": DERIVE,
            "features": {
                "id": "keep",
                "band": "keep",
                "scaled": {"op": "z_score", "column": "cost"},
                **{f"{name}_kept": kept_as_is(name) for name in ("size", "price", "density")},
            },
            "label": "y",
            "filters": draw.choice([[], [{"where": "cost >= 0 OR size = 2"}]]),
            "dedupe": draw.choice(dedupes),
            "split": SPLITS[split],
            "output": {"num_shards": draw.choice([None, 1, 3])},
            "seed": draw.randrange(9),
        }
        if windows:
            config["windows"] = {
                "series": "user",
                "order_by": "at",
                "length": draw.randint(2, 4),
                "horizon": draw.randint(1, 2),
                "stride": draw.randint(1, 3),
            }
        if history:
            config["history"] = _histories(draw, has_lists=not windows)
            config["features"] |= {f"{name}_kept": kept_as_is(name) for name in config["history"]}
        return cls(_rows(draw, is_series=windows), items, prices, joins, config | settings)

    def changed(self, **settings):
        return dataclasses.replace(self, config=self.config | settings)

    def in_fold(self, fold, folds):
        split = {"ratios": {"train": 0.75, "test": 0.25}, "folds": folds, "fold": fold}
        return self.changed(split=self.config["split"] | split)

    def batches(self, seed, count):
        """Returns the rows in some order, cut into parts of about equal size."""
        rows = random.Random(seed).sample(self.rows, len(self.rows))
        return [rows[start::count] for start in range(count)]

    def arguments(self, folder, seed):
        """Writes the side tables. Returns all that `run_job` needs but the rows and `config`."""
        draw, joins = random.Random(seed), []
        for options, rows in zip(self.joins, [self.items, self.prices], strict=True):
            table = write(folder, csv_text(draw.sample(rows, len(rows))))
            joins.append({"files": str(table / "a.csv"), **options})
        sizes = dataclasses.replace(
            TINY,
            block_bytes=draw.choice([3000, 10**6]),
            bucket_bytes=6000,
            shard_bytes=12000,
            fan_out=draw.choice([3, 256]),
            side_input_bytes=[0, 10**6][seed % 2],
        )
        return {"join": joins, "sizes": sizes, "input": {"max_rejected": 1}}

    def files(self, folder, seed):
        """Writes the rows into a new folder of a few files. Returns that."""
        batches = enumerate(self.batches(seed, 1 + seed % 3))
        return write(folder, {f"{number}.csv": csv_text(rows) for number, rows in batches})


def _rows(draw, *, is_series):
    """Outside a series, times may repeat and users may be missing."""
    events = []
    for user in range(24):
        pick, count = draw.sample if is_series else draw.choices, draw.randrange(1, 24)
        events += [(f"u{user}", minute) for minute in pick(range(40), k=count)]
    events += [(f"u{user}", None) for user in range(3)]
    events += [] if is_series else [(None, draw.randrange(40)) for _ in range(6)]
    rows = [
        {
            "id": number,
            "user": user,
            "at": minute,
            "code": draw.choices([f"{draw.choice('iI')}{draw.randrange(13)}", None], [30, 1])[0],
            "x": draw.choices([draw.randrange(-8, 80) / 4, None, "bad"], [30, 2, 1])[0],
            "stars": draw.choices([draw.randint(1, 5), None], [30, 1])[0],
        }
        for number, (user, minute) in enumerate(draw.sample(events, len(events)))
    ]
    return rows + draw.choices(rows, k=draw.randrange(15, 30))


def _histories(draw, *, has_lists):
    """The list `seen` shows which rows of one instant the others with a `last` have taken."""
    histories = {
        f"recent_{name}": {"of": "cost", "aggregate": name, "within": f"{WITHIN}m"}
        for name in AGGREGATES
    }
    histories["earlier"] = {"aggregate": "count"}
    histories["shop_stars"] = {"of": "stars", "aggregate": "mean", "by": "shop"}
    last = draw.randint(2, 4)
    if has_lists:
        histories["seen"] = {"of": "id", "last": last}
        histories["paid"] = {"of": "price", "last": last}
    histories["latest_sum"] = {"of": "x", "aggregate": "sum", "last": last}
    return {name: {"by": "user", "order_by": "at", **rule} for name, rule in histories.items()}
