"""The model of `manifest.json`, which describes an output and vouches for its files."""

import hashlib
import itertools
import json
from collections.abc import Iterable, Mapping
from typing import Any

import pydantic

from pipeline.config.shapes import shape_in
from pipeline.config.shapes.base import Shape
from pipeline.errors import DataError
from pipeline.messages.findings import Finding, Outcome
from pipeline.output import layout
from pipeline.records import ENCODINGS
from pipeline.records.base import Encoding
from pipeline.records.targets import Targets
from transforms.columns.spelling import Column
from transforms.features.stored import StoredFeature

FORMAT_VERSION = 5

Histogram = list[list[int]]
"""Pairs of a length and the number of records that have it, by rising length."""


class _Model(pydantic.BaseModel, frozen=True, defer_build=True):
    """The base of the manifest's models. A key that has its default is left out of the file."""


class FileEntry(_Model, frozen=True):
    """The size and checksum of a file."""

    bytes: int
    sha256: str


class ShardEntry(FileEntry, frozen=True):
    """One file of records.

    Attributes:
        append: The number of the append that added the shard, or 0 if the first run wrote it.
    """

    path: str
    records: int
    append: int = 0


class SplitEntry(_Model, frozen=True):
    """One split.

    Attributes:
        rows: How many input rows the split holds. A record may have several.
        classes: For each label that has classes, the split's rows by class, before `sample`.
        lengths: The histogram of lengths of each feature that is a list.
        cut: How many rows of each such feature were cut to its `max_length`.
    """

    rows: int
    records: int
    also_in_train: int | None = None
    classes: dict[str, dict[str, int]] = {}
    lengths: dict[str, Histogram] = {}
    cut: dict[str, int] | None = None
    shards: list[ShardEntry]

    @property
    def bytes(self) -> int:
        """The size of its shards together."""
        return sum(shard.bytes for shard in self.shards)


def by_append(shards: Iterable[ShardEntry]) -> list[list[ShardEntry]]:
    """Groups a split's shards by the run that wrote them. Each group was shuffled together."""
    return [
        list(run_shards) for _, run_shards in itertools.groupby(shards, lambda shard: shard.append)
    ]


class RowAccount(_Model, frozen=True):
    """What became of the rows that were read.

    Attributes:
        past: The rows that have only fed histories and windows.
        sampled_out: The rows of train that `sample` has left out.
    """

    read: int
    written: int
    rejected: int
    filtered: int
    duplicates: int
    past: int = 0
    sampled_out: int = 0

    @property
    def adds_up(self) -> bool:
        """Whether every row is accounted for."""
        return self.read == sum(count for outcome, count in self if outcome != "read")

    def described(self, written: str = "written") -> str:
        """Returns a sentence with the counts, given the word for the rows that were kept."""
        words = {"written": written} | {
            name: name for name in ("rejected", "filtered", "duplicates")
        }
        words |= {"past": "of the past"} if self.past else {}
        words |= {"sampled_out": "left out by `sample`"} if self.sampled_out else {}
        outcomes = ", ".join(f"{getattr(self, name):,} {word}" for name, word in words.items())
        return f"Read {self.read:,} rows: {outcomes}."


class LabelEntry(_Model, frozen=True):
    """The label's key in the records, its column, and weights that balance train's classes."""

    feature: str
    column: str
    class_weights: dict[str, float] = {}

    def weighted(self, rows_by_class: Mapping[str, int]) -> "LabelEntry":
        """Returns a copy with class weights that balance train's rows."""
        rows_if_balanced = sum(rows_by_class.values()) / max(len(rows_by_class), 1)
        weights = {name: rows_if_balanced / rows for name, rows in rows_by_class.items()}
        return self.model_copy(update={"class_weights": weights})


class Distribution(_Model, frozen=True):
    """A column's values in a few numbers. Shares other than `missing` are of the values present.

    Attributes:
        top: Common strings, each with its share.
        below: Numbers, each with the share of the values at or below it.
    """

    count: int
    missing: float
    distinct: int | None = None
    top: list[tuple[str, float]] | None = None
    below: list[tuple[float, float]] | None = None


class Baseline(_Model, frozen=True):
    """Train's column distributions, and each vocabulary's rate of unknown held-out values."""

    columns: dict[str, Distribution]
    unknown: dict[str, float]


class Fingerprints(_Model, frozen=True):
    """Hashes of everything that decided each stage's result, and of the code that ran.

    Attributes:
        parse: The fingerprint of the rows before they are split, which all folds share.
    """

    code: str
    parse: str = ""
    prepare: str
    fit: str
    write: str


class JoinEntry(_Model, frozen=True):
    """One side table.

    Attributes:
        key: The input's columns that the join matches on.
        columns: The columns that the join adds.
        unmatched: How many rows pass the filters and have no match in the side table.
        lookup: The file of the side table's rows, if serving looks them up.
    """

    name: str
    key: list[str]
    columns: list[str]
    unmatched: int
    lookup: str | None = None


class FindingEntry(_Model, frozen=True):
    """What a run has noticed.

    Attributes:
        append: The number of the append that noticed it, or 0 for the first run.
    """

    code: str
    outcome: Outcome
    message: str
    columns: list[str] = []
    counts: dict[str, int] = {}
    append: int = 0

    @classmethod
    def of(cls, finding: Finding, append: int = 0) -> "FindingEntry":
        """Returns the entry of a finding."""
        return cls(
            code=finding.code,
            outcome=finding.outcome,
            message=finding.message,
            columns=list(finding.columns),
            counts=finding.counts,
            append=append,
        )


class OtherHashes(_Model, frozen=True):
    """Says that an output's rows were not hashed as a run would hash them today.

    Attributes:
        same_keys: The kinds of split key whose hash has not changed, such as `word`.
    """

    same_keys: list[str]


class Manifest(_Model, frozen=True):
    """An output. `docs/output.md` describes the keys that users may rely on.

    The file has other keys for a single label than for a list of labels. The model has one form for
    both, so read a file with `loads`, and write one with `dumps` or `as_dict`.

    Attributes:
        lists_labels: Whether the config gives its labels as a list, even a list of one.
        weight: The key of each row's weight.
        columns: How each column is spelt, except for the derived columns.
        derived: The SQL of each derived column.
        prepared: The columns that a request must bring although the input's files lack them, each
            with what it holds.
        recipes: How to compute each prepared column.
        filled_steps: How many absent steps its windows hold.
        lists_with_gaps: The columns of lists in which an item may be missing.
        grouping: The config's `group` or `windows`, under that key.
        fingerprint: A hash of the config and the input, if a rerun could tell that they are equal.
        first_fingerprint: The fingerprint of the config that was inferred from the sample, if later
            rows changed that config.
        run: The name of the run that last wrote to the output.
        appends: How many runs have appended to the output.
        built_by_append: Whether the run that built the output was given `--append`.
        first_run: The name of the run that built the output, if others have appended to it.
        files: Every file but the shards and the manifest.
    """

    format_version: int
    record_format: str
    compression: str | None
    rows: RowAccount
    train_split: str
    splits: dict[str, SplitEntry]
    labels: list[LabelEntry]
    lists_labels: bool
    weight: str | None = None
    features: dict[str, StoredFeature]
    columns: dict[str, Column] = {}
    derived: dict[str, str] = {}
    joins: list[JoinEntry] = []
    prepared: dict[str, str] = {}
    recipes: dict[str, dict[str, Any]] = {}
    filled_steps: int = 0
    lists_with_gaps: list[str] = []
    grouping: dict[str, dict[str, Any]] = {}
    warnings: list[str]
    findings: list[FindingEntry] = []
    other_hashes: OtherHashes | None = None
    requires: list[str]
    baseline: Baseline
    fingerprint: str | None
    first_fingerprint: str | None = None
    stages: Fingerprints | None = None
    run: str
    appends: int = 0
    built_by_append: bool = False
    first_run: str | None = None
    files: dict[str, FileEntry]

    @property
    def graph_run(self) -> str:
        """The name of the run that wrote its graph."""
        return self.first_run or self.run

    @property
    def graph_checksum(self) -> str:
        """A checksum of the graph's files, which every output with a copy of the graph shares."""
        names = sorted(name for name in self.files if name.startswith(f"{layout.GRAPH}/"))
        return hashlib.sha256(
            "".join(self.files[name].sha256 for name in names).encode()
        ).hexdigest()

    @property
    def mends(self) -> list[str]:
        """A line on each thing that the latest run has mended."""
        mended = (finding for finding in self.findings if finding.outcome == "mend")
        return [finding.message for finding in mended if finding.append == self.appends]

    @property
    def encoding(self) -> Encoding:
        """The format of its records."""
        return ENCODINGS[self.record_format]

    @property
    def shape(self) -> Shape:
        """How its rows became records."""
        return shape_in(self.grouping)

    @property
    def targets(self) -> Targets:
        """The keys of the labels and the weight in the records."""
        names = tuple(label.feature for label in self.labels)
        return Targets(names, self.weight, is_list=self.lists_labels)

    def class_counts(self, label: str, split: str) -> dict[str, int]:
        """Returns a split's row count for each class of a label, or {} without classes."""
        return self.splits[split].classes.get(label, {})

    @property
    def all_files(self) -> dict[str, FileEntry]:
        """Every file that the manifest lists, shards included, by path."""
        shards = (shard for split in self.splits.values() for shard in split.shards)
        return {**self.files, **{shard.path: shard for shard in shards}}

    def as_dict(self) -> dict[str, Any]:
        """Returns the content of `manifest.json` as a dict."""
        return _to_file_keys(self.model_dump(mode="json", exclude_defaults=True))

    def dumps(self) -> bytes:
        """Returns the content of `manifest.json` as bytes."""
        text = json.dumps(self.as_dict(), indent=2, ensure_ascii=False, allow_nan=False)
        return text.encode() + b"\n"


def loads(data: bytes, path: str) -> Manifest:
    """Parses a manifest without migrating it. See `pipeline.output.migration` for that."""
    try:
        stored = json.loads(data)
        version = stored["format_version"]
        if version > FORMAT_VERSION:
            raise DataError(f"{path} has format version {version}. Upgrade Recordmill to open it.")
        manifest = Manifest.model_validate(_from_file_keys(stored))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise DataError(f"{path} is damaged, or is not Recordmill's manifest.") from None
    for name in manifest.all_files:
        if not layout.is_inside(name):
            raise DataError(f"{path} lists {name!r}, which is outside its folder.")
    return manifest


def _from_file_keys(stored: dict[str, Any]) -> dict[str, Any]:
    """Returns the model's fields, given what the file holds."""
    label, listed = stored["label"], stored.get("labels", [])

    def classes_of(split: dict[str, Any]) -> dict[str, Any]:
        if label and split.get("classes") is not None:
            return {label["feature"]: split["classes"]}
        return split.get("label_classes", {})

    splits = {
        name: {**split, "classes": classes_of(split)} for name, split in stored["splits"].items()
    }
    labels = [label] if label else listed
    return stored | {"splits": splits, "labels": labels, "lists_labels": bool(listed)}


def _to_file_keys(fields: dict[str, Any]) -> dict[str, Any]:
    """Returns what the file holds, given the model's fields.

    A single label is `label`, and its counts are each split's `classes`. A list is `labels`, beside
    a null `label`, and its counts are each split's `label_classes`.
    """
    labels = fields["labels"]
    is_list = fields.pop("lists_labels") and bool(labels)

    def stored_split(split: dict[str, Any]) -> dict[str, Any]:
        by_label = split.get("classes", {})
        only_counts = next(iter(by_label.values()), None)
        entries = {"label_classes": by_label} if is_list else {"classes": only_counts}
        return _with_key_replaced(split, "classes", entries)

    splits = {name: stored_split(split) for name, split in fields["splits"].items()}
    entries = {"label": None, "labels": labels} if is_list else {"label": next(iter(labels), None)}
    return _with_key_replaced(fields | {"splits": splits}, "labels", entries)


def _with_key_replaced(
    mapping: dict[str, Any], old_key: str, entries: dict[str, Any]
) -> dict[str, Any]:
    """Puts entries in the place of a key, if the mapping has that key. The order is kept."""
    replaced: dict[str, Any] = {}
    for key, value in mapping.items():
        replaced |= entries if key == old_key else {key: value}
    return replaced
