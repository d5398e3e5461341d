"""Checks that time and memory grow no faster than the data, and that limits refuse quickly.

`targets.py` runs these.
"""

import itertools
import re
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import make_documents
import numpy as np
import openpyxl
import pandas as pd
from measuring import Command, compare, measure, recordmill
from results import MILLION, Result, check_records, job_of
from ruamel.yaml import YAML

_CAP_BYTES, _CAP_SECONDS = 2 * 10**9, 60


def _texts(count: int) -> list[str]:
    """Returns distinct texts of 2 kB."""
    words = np.random.default_rng(0).integers(10_000, 20_000, (count, 333))
    return [" ".join(row) for row in words.astype(str)]


def large_rows(folder: Path, repeats: int) -> Iterator[Result]:
    random = np.random.default_rng(0)
    ratings = pd.DataFrame(
        {
            "user": random.integers(0, 50_000, MILLION),
            "item": random.integers(0, 1000, MILLION),
            "stars": random.integers(1, 6, MILLION),
        }
    )
    vectors = list(random.normal(size=(1000, 384)).astype(np.float32))
    commands = {}
    for name, values in {"joined_text": _texts(1000), "joined_vector": vectors}.items():
        pd.DataFrame({"item": range(1000), "about": values}).to_parquet(folder / f"{name}.parquet")
        join = {"files": f"{name}.parquet", "key": "item"}
        features = {"user": "vocabulary", "about": "keep"}
        commands[name] = job_of(folder, name, ratings, join=join, features=features, label="stars")
    posts = pd.DataFrame(
        {"user": np.arange(20_000) % 50, "step": range(20_000), "text": _texts(20_000)}
    )
    history = {"before": {"of": "text", "by": "user", "order_by": "step", "last": 200}}
    features = {"before": {"op": "hash", "buckets": 1000}}
    commands["history_text"] = job_of(
        folder,
        "history_text",
        posts,
        columns={"text": "string"},
        history=history,
        features=features,
    )
    for name, found in compare(commands, folder, repeats).items():
        check_records(folder / name, len(posts if name == "history_text" else ratings))
        yield Result(f"{name.replace('_', ' ').capitalize()}, GB", found.gigabytes, at_most=2.5)


def _as_of(folder: Path, name: str, rows: int) -> Command:
    random = np.random.default_rng(0)
    prices = pd.DataFrame({"sku": np.arange(rows) // 2, "at": np.arange(rows) % 2 * 50})
    prices.assign(price=random.integers(1, 99, rows)).to_csv(
        folder / f"{name}-prices.csv", index=False
    )
    sales = pd.DataFrame(
        {"sku": random.integers(0, rows // 2, rows), "at": random.integers(0, 99, rows)}
    )
    join = {"files": f"{name}-prices.csv", "key": "sku", "as_of": "at"}
    return job_of(folder, name, sales, join=join, features={"price": "z_score"})


def _reused_graph(folder: Path, name: str, columns: int) -> Command:
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, columns)).round(3))
    fitted = folder / f"{name}-fitted"
    measure(job_of(folder, fitted.name, table.add_prefix("x")), fitted)
    return job_of(folder, name, table.add_prefix("x"), transform_from=str(fitted))


def _far_cells(folder: Path, name: str, rows: int) -> Command:
    book = openpyxl.Workbook()
    book.active.append(["n", "x"])
    for row in range(2, rows + 2):
        book.active.append([row, row / 8])
        book.active[f"XFD{row}"].number_format = "0.00"
    book.save(folder / f"{name}.xlsx")
    return recordmill("--input", folder / f"{name}.xlsx")


def tenfold(folder: Path, repeats: int) -> Iterator[Result]:
    cases = [
        ("An as_of join on 2M keys", _as_of, 4 * MILLION, 4 * MILLION),
        ("transform_from on 2,000 columns", _reused_graph, 2000, 200),
        ("20,000 rows of a workbook with a cell in column XFD", _far_cells, 20_000, 20_000),
    ]
    for title, job, size, records in cases:
        name = job.__name__.strip("_")
        commands = {
            f"{name}_tenth": job(folder, f"{name}_tenth", size // 10),
            name: job(folder, name, size),
        }
        tenth, whole = compare(commands, folder, repeats).values()
        check_records(folder / name, records)
        yield Result(f"{title}, time against a tenth", whole.seconds / tenth.seconds, at_most=12)


def _configs_past_limits() -> dict[str, str | dict]:
    def chained(step: str, count: int) -> dict:
        names = ["x", *(f"d{number}" for number in range(count))]
        derive = {name: step.format(before) for before, name in itertools.pairwise(names)}
        return {"derive": derive, "features": {names[-1]: "keep"}}

    loops = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    chat = {"op": "chat", "pretrained": make_documents.MODEL, "template": loops}
    aliases = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    return {
        "200 chained derives": chained("upper({0})", 200),
        "30 doublings of a text": chained("{0} || {0}", 30),
        "Padding to a billion": {
            "features": {"x": {"op": "tokens", "max_length": 10**9, "pad": True}}
        },
        "Cyclic YAML": "features: &own {x: *own}",
        "YAML 3,000 deep": "features: " + "[" * 3000 + "]" * 3000,
        "Nested aliases": "a0: &a0 [x, x]\n" + aliases,
        "Nested loops in a chat template": {"features": {"x": chat}},
    }


def limits(folder: Path, repeats: int) -> Iterator[Result]:
    """Each must be refused under caps on memory and time, sooner than a tiny job ends."""
    tiny = job_of(folder, "tiny", pd.DataFrame({"x": ["a", "b"] * 50, "n": np.arange(100) / 8}))
    usual = compare({"tiny": tiny}, folder, repeats)["tiny"]
    for title, config in _configs_past_limits().items():
        path = folder / "past-limit.yaml"
        path.write_text(config) if isinstance(config, str) else YAML().dump(config, path)
        job = recordmill("--config", path, "--input", folder / "tiny.csv")
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, *map(str, job), folder / "past-limit"],
            capture_output=True,
            text=True,
            timeout=_CAP_SECONDS,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (_CAP_BYTES, _CAP_BYTES)),
        )
        seconds = time.perf_counter() - start
        if done.returncode != 2 or not re.search("limit of|more than|at most", done.stderr):
            raise SystemExit(f"{title} was not refused for its limit:\n{done.stderr[-500:]}")
        yield Result(
            f"{title}, time to refuse against a tiny job", seconds / usual.seconds, at_most=1
        )
