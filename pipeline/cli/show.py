"""Print the records of an output, or of anyone's TFRecord files."""

import argparse
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from pipeline.cli.terminal import Terminal
from pipeline.errors import ConfigError, DataError
from pipeline.output.manifest import Manifest
from pipeline.output.summary import summary
from pipeline.runtime import paths
from pipeline.runtime.batching import batched_by_bytes
from transforms.ops.interfaces import inverts_to_text
from transforms.options import suggest

_SPEC_RECORDS, _SPEC_BYTES = 1000, 2**26


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="an output, or a file, folder or quoted glob")
    parser.add_argument(
        "--split", metavar="S", help="the split of an output to show. By default train"
    )
    parser.add_argument(
        "--limit", metavar="N", type=int, default=5, help="how many records to show. By default 5"
    )
    parser.add_argument("--json", action="store_true", help="only the records, as JSON Lines")
    parser.add_argument("--words", action="store_true", help="turn an output's ids back into words")


def execute(flags: argparse.Namespace, beam_flags: list[str], terminal: Terminal) -> None:
    if flags.limit < 0:
        raise ConfigError("`--limit` cannot be negative.")
    from pipeline.output.publish import swap
    from pipeline.runtime import failures, runners

    runners.Runner.from_flags(beam_flags, flags.own)
    path = paths.folder_at(flags.path)
    with failures.plain_errors():
        manifest = swap.current(path)
        for line in _of_output(path, manifest, flags) if manifest else _of_files(path, flags):
            terminal.say(line)


def _of_output(path: str, manifest: Manifest, flags: argparse.Namespace) -> Iterator[str]:
    from pipeline.dataset.opened import OpenedOutput
    from pipeline.messages.display import plain, rows_of
    from pipeline.output import browsing
    from pipeline.output.publish import swap

    split = flags.split or manifest.train_split
    if split not in manifest.splits:
        raise ConfigError(f"There is no split {split!r}. {suggest(split, manifest.splits)}")
    if not flags.json:
        yield f"{summary(manifest, flags.path)}\n\nThe first records of {split}:"
    batches = browsing.stored(path, manifest, split, flags.limit)
    rows: Iterable[dict[str, Any]] = (row for batch in batches for row in rows_of(*batch))
    if flags.words:
        data, features = OpenedOutput(path), swap.described(path).features
        names = [
            name
            for name, feature in features.items()
            if any(map(inverts_to_text, feature.parsed_ops))
        ]
        rows = (
            row | {name: plain(data.inverse(name, [row[name]])[0]) for name in names}
            for row in rows
        )
    yield from _lines(rows, flags)


def _of_files(pattern: str, flags: argparse.Namespace) -> Iterator[str]:
    from pipeline.output import browsing
    from pipeline.records import foreign
    from pipeline.runtime import storage

    if flags.split or flags.words:
        raise ConfigError(
            f"`--split` and `--words` need an output, and {flags.path} has no manifest."
        )
    files = [file.path for file in storage.match(pattern)]
    if not files:
        raise DataError(f"No file matches {flags.path}.")
    remaining = browsing.serialized(files)
    first_records = next(
        batched_by_bytes(itertools.islice(remaining, _SPEC_RECORDS), len, _SPEC_BYTES + 1), []
    )
    if not first_records:
        yield from [] if flags.json else [f"{flags.path} has no records."]
        return
    messages = foreign.decode(first_records)
    if not messages:
        raise DataError(f"The records of {flags.path} are not Example, SequenceExample or ELWC.")
    shown = itertools.islice(browsing.serialized(files), flags.limit)
    message_type = type(messages[0])
    yield from _lines(
        (foreign.values_of(message_type.FromString(record)) for record in shown), flags
    )
    count = len(first_records) + sum(1 for _ in remaining)
    if not flags.json:
        yield (
            f"\n# {count:,} records of {message_type.__name__}."
            f" This fits the first {len(first_records):,}:"
        )
        yield from foreign.spec_lines(messages)


def _lines(rows: Iterable[dict[str, Any]], flags: argparse.Namespace) -> Iterable[str]:
    from pipeline.cli import tables

    return map(tables.as_json, rows) if flags.json else tables.as_table(list(rows))
