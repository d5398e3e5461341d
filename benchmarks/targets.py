"""Measures each speed and memory target as a ratio within one run, and checks the outputs.

Usage: targets.py [NAME ...] [--repeats N]. It exits with 1 if a target is missed.
"""

import argparse
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import clicks
import detection
import growth
import make_clicks
import make_documents
import make_events
import make_pairs
import numpy as np
import pairs
import pandas as pd
import pyarrow.dataset
from measuring import (
    HERE,
    Command,
    Placed,
    at_release,
    compare,
    kill_when,
    measure,
    recordmill,
    share_with_gil,
)
from results import MILLION, Result, check_records, check_same_shards, job_of, splits_of
from ruamel.yaml import YAML


def click_file(folder: Path, rows: int) -> Path:
    path = folder / f"clicks-{rows}.csv"
    if not path.exists():
        make_clicks.main(rows, str(path))
    return path


def click_job(folder: Path, rows: int) -> Command:
    return recordmill("--config", HERE / "clicks.yaml", "--input", click_file(folder, rows))


def million(folder: Path, repeats: int) -> Iterator[Result]:
    source = click_file(folder, MILLION)
    commands = {
        "recordmill": click_job(folder, MILLION),
        "polars": [HERE / "peer_polars.py", source],
    }
    ours, theirs = compare(commands, folder, repeats).values()
    clicks.check_agreement(folder, ["polars"], MILLION)
    yield Result("1M click rows, speed against Polars", theirs.seconds / ours.seconds, 1.25)
    yield Result(
        "Clicks, scratch over input", ours.scratch_bytes / source.stat().st_size, at_most=2
    )


def five_million(folder: Path, repeats: int) -> Iterator[Result]:
    job, source = click_job(folder, 5 * MILLION), click_file(folder, 5 * MILLION)
    commands = {
        "recordmill": job,
        "polars": [HERE / "peer_polars.py", source],
        "one_core": Placed(job, on_one_core=True),
    }
    ours, theirs, one_core = compare(commands, folder, repeats).values()
    clicks.check_agreement(folder, ["polars"], 5 * MILLION)
    check_same_shards(folder / "recordmill", folder / "one_core")
    yield Result("5M click rows, speed against Polars", theirs.seconds / ours.seconds, 2)
    yield Result("5M click rows, GB", ours.gigabytes, at_most=2)
    yield Result("5M click rows, all cores against one", one_core.seconds / ours.seconds, 1.7)
    held = share_with_gil(Placed(job, on_one_core=True), folder / "one_core")
    yield Result("On one core, the share of the time with the GIL held", held, at_most=0.15)


def scoring(folder: Path, repeats: int) -> Iterator[Result]:
    def predict(rows: int) -> Command:
        source = click_file(folder, rows)
        return ["-m", "pipeline", "predict", folder / "build", "--input", source, "--output"]

    sizes = {"scores_1m": MILLION, "scores_3m": 3 * MILLION}
    commands = {"build": click_job(folder, MILLION)}
    commands |= {name: predict(rows) for name, rows in sizes.items()}
    build, fewer, more = compare(commands, folder, repeats).values()
    for name, rows in sizes.items():
        if pyarrow.dataset.dataset(folder / name).count_rows() != rows:
            raise SystemExit(f"{name} does not have {rows:,} rows.")
    ratio = fewer.seconds / build.seconds
    yield Result("`predict` on 1M click rows, time against their build", ratio, at_most=1)
    yield Result("Its memory at 3M against 1M", more.gigabytes / fewer.gigabytes, at_most=1.2)


def sample(folder: Path, repeats: int) -> Iterator[Result]:
    job = recordmill("--config", "pipeline/sample/config.yaml")
    commands = {"sample": Placed(job, folder=HERE.parent), "released": at_release(job, folder)}
    ours, released = compare(commands, folder, repeats).values()
    for name in commands:
        check_records(folder / name, 1200)
    ratio = ours.seconds / released.seconds
    yield Result("The packaged sample, time against the release", ratio, at_most=1)


def wide(folder: Path, repeats: int) -> Iterator[Result]:
    commands, shapes = (
        {"clicks": at_release(click_job(folder, MILLION), folder)},
        {"wide": (10_000, 1000), "wider": (200, 5000)},
    )
    for name, shape in shapes.items():
        table = pd.DataFrame(np.random.default_rng(0).normal(size=shape).round(4))
        commands[name] = job_of(folder, name, table.add_prefix("x"))
    usual, wide, wider = compare(commands, folder, repeats).values()
    for name, (rows, _) in shapes.items():
        check_records(folder / name, rows)
    yield Result(
        "1,000 columns, time against the release's click job",
        wide.seconds / usual.seconds,
        at_most=0.8,
    )
    yield Result("5,000 columns, time against 1,000", wider.seconds / wide.seconds, at_most=5)
    yield Result("5,000 columns, GB", wider.gigabytes, at_most=2.5)


def files(folder: Path, repeats: int) -> Iterator[Result]:
    header, *lines = click_file(folder, 20_000).read_text().splitlines(keepends=True)
    (folder / "parts").mkdir(exist_ok=True)
    for start in range(0, len(lines), 4):
        (folder / f"parts/{start:05}.csv").write_text("".join([header, *lines[start : start + 4]]))
    parts = recordmill("--config", HERE / "clicks.yaml", "--input", folder / "parts")
    one, many = compare({"one": click_job(folder, 20_000), "many": parts}, folder, repeats).values()
    check_records(folder / "many", 20_000)
    check_same_shards(folder / "one", folder / "many")
    yield Result("5,000 files of 4 rows, time against one", many.seconds / one.seconds, at_most=1.5)


def classes(folder: Path, repeats: int) -> Iterator[Result]:
    random = np.random.default_rng(0)
    labels = pd.Series(random.permutation(MILLION) % 50_000).map("c{}".format)
    table = pd.DataFrame({"x": random.normal(size=MILLION).round(4), "y": labels})
    commands = {
        method: job_of(
            folder, method, table, label="y", split={"method": method, "copies": "apart"}
        )
        for method in ("hash", "stratified")
    }
    by_hash, stratified = compare(commands, folder, repeats).values()
    check_records(folder / "stratified", MILLION)
    if set(splits_of(folder / "stratified")["train"]["classes"].values()) != {16}:
        raise SystemExit("Train does not have 16 of each class's 20 rows.")
    yield Result(
        "50,000 stratified classes, time against hash",
        stratified.seconds / by_hash.seconds,
        at_most=1.5,
    )
    yield Result("The same, memory", stratified.gigabytes / by_hash.gigabytes, at_most=1.5)


def text(folder: Path, repeats: int) -> Iterator[Result]:
    make_pairs.main(MILLION, folder)
    commands = {"text": pairs.job(folder), "tft": [HERE / "peer_tft_pairs.py", pairs.paste(folder)]}
    ours, theirs = compare(commands, folder, repeats).values()
    if pairs.digest(folder / "text") != pairs.digest(folder / "tft"):
        raise SystemExit("The two programs wrote different numbers of records or words.")
    yield Result("1M sentence pairs, speed against tf.Transform", theirs.seconds / ours.seconds, 10)


def scratch(folder: Path, repeats: int) -> Iterator[Result]:
    random, rows = np.random.default_rng(0), 3 * MILLION
    short = pd.DataFrame({"a": random.integers(0, 1000, rows), "b": random.integers(0, 1000, rows)})
    series = pd.DataFrame(
        {"shop": np.arange(MILLION) // 1000, "hour": np.arange(MILLION) % 1000}
    ).assign(sales=random.normal(100, 20, MILLION).round(2), price=random.integers(1, 99, MILLION))
    windows = {"series": "shop", "order_by": "hour", "length": 24}
    commands = {
        "short": job_of(folder, "short", short),
        "windows": job_of(folder, "windows", series, label="sales", windows=windows),
    }
    found = compare(commands, folder, repeats)
    check_records(folder / "short", rows)
    check_records(folder / "windows", MILLION - 24 * 1000)
    ratios = {
        name: run.scratch_bytes / (folder / f"{name}.csv").stat().st_size
        for name, run in found.items()
    }
    print(f"Windows of 24, scratch over input: {ratios['windows']:.1f}")
    yield Result("Two short columns, scratch over input", ratios["short"], at_most=8)


def function(folder: Path, repeats: int) -> Iterator[Result]:
    config = YAML(typ="safe").load(HERE / "clicks.yaml")
    del config["features"]
    config["preprocessing_fn"] = f"{HERE / 'click_function.py'}:preprocessing_fn"
    YAML().dump(config, folder / "function.yaml")
    sizes = {"function_1m": MILLION, "function_5m": 5 * MILLION}
    commands = {
        name: recordmill("--config", folder / "function.yaml", "--input", click_file(folder, rows))
        for name, rows in sizes.items()
    }
    fewer, more = compare(commands, folder, repeats).values()
    for name, rows in sizes.items():
        check_records(folder / name, rows)
    yield Result(
        "A preprocessing_fn, memory at 5M against 1M", more.gigabytes / fewer.gigabytes, at_most=1.2
    )


def events(folder: Path, repeats: int) -> Iterator[Result]:
    logs = {"events": (5 * MILLION, 0), "tenth": (MILLION // 2, 0), "busy": (5 * MILLION, 0.4)}
    commands: dict[str, Command] = {}
    for name, (rows, busiest) in logs.items():
        make_events.main(rows, folder / f"{name}-input", busiest)
        config = shutil.copy(HERE / "events.yaml", folder / f"{name}-input")
        commands[name] = recordmill("--config", config)
    commands["events_polars"] = [HERE / "peer_polars_events.py", folder / "events-input"]
    whole, tenth, busy, polars = compare(commands, folder, repeats).values()
    for name in "events", "busy", "events_polars":
        check_records(folder / name, 5 * MILLION)
    yield Result("5M events, speed against Polars", polars.seconds / whole.seconds, 1)
    yield Result("5M events with a join and a history, GB", whole.gigabytes, at_most=3)
    yield Result("Their time against a tenth of them", whole.seconds / tenth.seconds, at_most=12)
    yield Result("With one key in 40% of the rows, GB", busy.gigabytes, at_most=3)


def event_table(folder: Path, repeats: int) -> Iterator[Result]:
    commands: dict[str, Command] = {}
    for name, rows in {"two_logs": 5 * MILLION, "two_tenths": MILLION // 2}.items():
        make_events.main(rows, folder / f"{name}-input")
        make_events.main(rows, folder / f"{name}-input/other", seed=1)
        config = shutil.copy(HERE / "event_table.yaml", folder / f"{name}-input")
        commands[name] = recordmill("--config", config)
    whole, tenth = compare(commands, folder, repeats).values()
    check_records(folder / "two_logs", 5 * MILLION)
    yield Result("5M events with a history from 5M others, GB", whole.gigabytes, at_most=3)
    yield Result("Their time against a tenth of both", whole.seconds / tenth.seconds, at_most=12)


def pretrained(folder: Path, repeats: int) -> Iterator[Result]:
    op = {"op": "tokens", "pretrained": make_documents.MODEL}
    YAML().dump({"features": {"text": op}}, folder / "documents.yaml")
    commands: dict[str, Command] = {}
    for megabytes in 200, 600:
        source = folder / f"documents-{megabytes}.jsonl"
        if not source.exists():
            make_documents.main(megabytes, source)
        commands[f"{megabytes}_mb"] = recordmill(
            "--config", folder / "documents.yaml", "--input", source
        )
    commands["datasets"] = [
        HERE / "peer_datasets.py",
        folder / "documents-200.jsonl",
        op["pretrained"],
    ]
    ours, thrice, theirs = compare(commands, folder, repeats).values()
    lengths = [
        one for split in splits_of(folder / "200_mb").values() for one in split["lengths"]["text"]
    ]
    if sum(length * records for length, records in lengths) != int(
        (folder / "datasets/tokens.txt").read_text()
    ):
        raise SystemExit("The two programs made different numbers of tokens.")
    yield Result(
        "200 MB with GPT-2's tokenizer, speed against datasets", theirs.seconds / ours.seconds, 1
    )
    yield Result("Memory at 600 MB against 200 MB", thrice.gigabytes / ours.gigabytes, at_most=1.2)


def reuse(folder: Path, repeats: int) -> Iterator[Result]:
    """Each of these runs changes what the next would find, so each is timed once."""
    config = YAML(typ="safe").load(HERE / "clicks.yaml")
    config["features"]["I1"] = "min_max"
    YAML().dump(config, folder / "changed.yaml")
    source, more = click_file(folder, 5 * MILLION), click_file(folder, MILLION // 10)
    full, resumed, cached, alone, cache = (
        folder / name for name in ("full", "resumed", "cached", "alone", "cache")
    )
    for output in full, resumed, cached, alone, cache:
        shutil.rmtree(output, ignore_errors=True)

    def seconds(command: Command, output: Path) -> float:
        os.sync()
        taken = measure(command, output).seconds
        print(f"{output.name:18} {taken:7.1f} s", flush=True)
        return taken

    job = click_job(folder, 5 * MILLION)
    whole = seconds(job, full)
    shards = sum(len(split["shards"]) for split in splits_of(full).values())
    kill_when(
        job,
        resumed,
        lambda: len(list(resumed.glob(".recordmill/*/checkpoints/write-*"))) >= 0.9 * shards,
    )
    again = seconds(job, resumed)
    check_same_shards(full, resumed)
    yield Result(
        "A rerun after a kill at 90% of the shards, time against a full run",
        again / whole,
        at_most=0.35,
    )

    seconds(
        recordmill(
            "--config", HERE / "clicks.yaml", "--input", source, "--cache", cache, "--overwrite"
        ),
        resumed,
    )
    changed = seconds(
        recordmill("--config", folder / "changed.yaml", "--input", source, "--cache", cache), cached
    )
    check_records(cached, 5 * MILLION)
    yield Result("A changed feature with a cache, the same", changed / whole, at_most=0.65)

    by_itself = seconds(click_job(folder, MILLION // 10), alone)
    appended = seconds(recordmill("--input", more, "--append"), full)
    check_records(full, 5 * MILLION + MILLION // 10)
    yield Result("Appending 2%, time against those rows alone", appended / by_itself, at_most=1.3)


TARGETS = {
    one.__name__: one
    for one in (
        million,
        five_million,
        scoring,
        sample,
        wide,
        files,
        classes,
        text,
        scratch,
        function,
        events,
        event_table,
        pretrained,
        reuse,
        detection.boxes,
        growth.large_rows,
        growth.tenfold,
        growth.limits,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(TARGETS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep inputs and outputs")
    flags, results = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as temporary:
        folder = flags.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        for name in flags.names or TARGETS:
            for result in TARGETS[name](folder, flags.repeats):
                print(result, flush=True)
                results.append(result)
    raise SystemExit(not all(result.is_met for result in results))


if __name__ == "__main__":
    main()
