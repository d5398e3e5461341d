"""Writes an event log and its table of items.

Usage: make_events.py EVENTS FOLDER [SHARE_OF_THE_BUSIEST_USER]
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl


def main(events: int, folder: Path, busiest: float = 0, *, seed: int = 0) -> None:
    random, items, users = np.random.default_rng(seed), events // 5, events // 50
    folder.mkdir(parents=True, exist_ok=True)
    catalogue = {
        "item": random.permutation(items),
        "category": pl.Series(random.zipf(1.3, items) % 500).cast(pl.String) + "c",
        "price": random.lognormal(3, 1, items).round(2),
    }
    pl.DataFrame(catalogue).write_csv(folder / "items.csv")
    log = {
        "user": np.where(random.random(events) < busiest, 0, random.integers(users, size=events)),
        "item": (items * random.random(events) ** 3).astype(np.int64),
        "time": 1_700_000_000 + random.integers(365 * 86_400, size=events),
        "clicked": random.integers(2, size=events),
    }
    pl.DataFrame(log).write_csv(folder / "events.csv")


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]), *map(float, sys.argv[3:]))
