"""Merges an output's manifest with the manifest of the rows that a run appends."""

from collections import Counter
from collections.abc import Collection, Mapping

from pipeline.output import tfds
from pipeline.output.manifest import Histogram, LabelEntry, Manifest, RowAccount, SplitEntry
from pipeline.runtime import storage
from pipeline.write import warnings

_EMPTY = SplitEntry(rows=0, records=0, shards=[])


def merged(earlier: Manifest, added: Manifest) -> Manifest:
    """Returns a manifest whose counts cover both runs, with the earlier graph and features."""
    number = earlier.appends + 1
    labels_with_classes = [
        label
        for label in earlier.targets.labels
        if _has_classes(earlier, label) and _has_classes(added, label)
    ]
    splits = {
        name: _split(name, earlier, added, labels_with_classes, number)
        for name in {**earlier.splits, **added.splits}
    }
    row_counts = {outcome: count + getattr(added.rows, outcome) for outcome, count in earlier.rows}
    joins = [
        old.model_copy(update={"unmatched": old.unmatched + new.unmatched})
        for old, new in zip(earlier.joins, added.joins, strict=True)
    ]
    combined = earlier.model_copy(
        update={
            "format_version": added.format_version,
            "rows": RowAccount(**row_counts),
            "splits": splits,
            "joins": joins,
            "warnings": _warnings(earlier, added, splits, number),
            "findings": [*added.findings, *earlier.findings],
            "fingerprint": None,
            "first_fingerprint": None,
            "stages": added.stages,
            "run": added.run,
            "appends": number,
            "first_run": earlier.graph_run,
            "files": {
                name: entry for name, entry in earlier.files.items() if name not in tfds.FILES
            },
        }
    )

    def weighted(label: LabelEntry) -> LabelEntry:
        has_train = combined.train_split in splits
        return label.weighted(
            combined.class_counts(label.feature, combined.train_split) if has_train else {}
        )

    return combined.model_copy(update={"labels": list(map(weighted, combined.labels))})


def lists_after(earlier: Manifest, added: Mapping[str, bytes], output: str) -> dict[str, bytes]:
    """Returns files of JSON lines by name: the output's lines, and then the added lines.

    A line that is repeated is kept only once.
    """

    def before(name: str) -> bytes:
        return storage.read(storage.join(output, name)) if name in earlier.files else b""

    return {
        name: b"".join(dict.fromkeys((before(name) + lines).splitlines(keepends=True)))
        for name, lines in added.items()
    }


def _has_classes(manifest: Manifest, label: str) -> bool:
    """Whether a label has class counts. An output with no rows counts as having classes."""
    is_counted = any(manifest.class_counts(label, split) for split in manifest.splits)
    return is_counted or not manifest.rows.written


def _split(
    name: str, earlier: Manifest, added: Manifest, labels: Collection[str], number: int
) -> SplitEntry:
    old, new = earlier.splits.get(name, _EMPTY), added.splits.get(name, _EMPTY)
    classes = {
        label: _summed(
            *(
                manifest.class_counts(label, name)
                for manifest in (earlier, added)
                if name in manifest.splits
            )
        )
        for label in labels
    }
    return SplitEntry(
        rows=old.rows + new.rows,
        records=old.records + new.records,
        also_in_train=None if name == earlier.train_split else new.also_in_train or 0,
        classes=classes,
        lengths={
            feature: _histogram(old.lengths.get(feature, []), new.lengths.get(feature, []))
            for feature in {**old.lengths, **new.lengths}
        },
        cut=None if old.cut is new.cut is None else _summed(old.cut or {}, new.cut or {}),
        shards=[
            *old.shards,
            *(shard.model_copy(update={"append": number}) for shard in new.shards),
        ],
    )


def _summed(*counts: Mapping[str, int]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for by_name in counts:
        total.update(by_name)
    return dict(sorted(total.items()))


def _histogram(*histograms: Histogram) -> Histogram:
    total: Counter[int] = Counter()
    for length, records in (pair for histogram in histograms for pair in histogram):
        total[length] += records
    return [list(pair) for pair in sorted(total.items())]


def _warnings(
    earlier: Manifest, added: Manifest, splits: Mapping[str, SplitEntry], number: int
) -> list[str]:
    """Returns the merged warnings, newest first.

    A warning about the whole output replaces the earlier warning of its kind.
    """
    outdated = {
        finding.message for finding in warnings.on_overlap(earlier.splits, earlier.train_split)
    }
    outdated |= {warnings.NO_ROWS.format(name) for name, split in splits.items() if split.rows}
    of_whole = {finding.message for finding in added.findings if finding.code == "also_in_train"}
    return [
        *(text if text in of_whole else f"In append {number}: {text}" for text in added.warnings),
        *(text for text in earlier.warnings if text not in outdated),
    ]
