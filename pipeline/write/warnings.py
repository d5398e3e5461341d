"""Warnings that are based on the job's exact counts."""

from collections import Counter
from collections.abc import Iterator, Mapping

from pipeline.fit.result import Fitted
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.output import layout
from pipeline.output.manifest import SplitEntry
from pipeline.plan.plan import Plan
from pipeline.prepare.reading import rejects
from pipeline.prepare.result import Prepared
from pipeline.prepare.row_counts import RowCounts
from pipeline.prepare.splitting.split_counts import SplitCounts, is_far
from pipeline.write.written import Written

_IMBALANCE, _MAX_NUMBERED_CLASSES = 10, 30

_SIGMAS = 4

NO_ROWS = "The split {!r} has no rows."


def on_rejects(counts: RowCounts, prefix: str = "") -> Iterator[Finding]:
    """Warns if any row was rejected. `prefix` stands before the name of their folder."""
    if counts.rejected:
        yield Finding(
            "rejected_rows",
            f"{rejects.describe(counts)} They are listed under {prefix}{layout.REJECTED}/.",
            counts={"rows": counts.rejected},
        )


def on_overlap(splits: Mapping[str, SplitEntry], train: str) -> Iterator[Finding]:
    """Warns of each split that has rows which also occur in train."""
    for name, split in sorted(splits.items()):
        if split.also_in_train:
            yield Finding(
                "also_in_train",
                f"{split.also_in_train:,} of {split.rows:,} rows of {name!r} also occur in"
                f" {train!r}. `dedupe` removes them.",
                counts={name: split.also_in_train},
            )


def on_splits(plan: Plan, prepared: Prepared) -> Iterator[Finding]:
    """Warns of splits that are empty, or far from their configured ratios."""
    counts, shares = prepared.split_counts, plan.config.split.shares
    sizes = counts.records if plan.shape.is_split_whole else counts.rows
    total = sum(sizes[name] for name in shares)
    for name in plan.prepare.expected_splits:
        asked = shares.get(name)
        if not counts.rows[name] and (asked or name != plan.train):
            yield Finding("empty_split", NO_ROWS.format(name))
        elif asked and is_far(sizes[name], total, asked, _SIGMAS):
            yield Finding(
                "uneven_split",
                f"The split {name!r} has {sizes[name] / total:.1%} of the rows, and"
                f" {asked:.1%} were asked for. Many rows may share a key or a time.",
                counts={name: sizes[name]},
            )


def on_images(converted: Counter[str]) -> Iterator[Finding]:
    """Warns of images that were converted, and so are not stored as their files have them."""
    if converted:
        kinds = ", ".join(f"{count:,} {reason}" for reason, count in sorted(converted.items()))
        yield Finding(
            "converted_images",
            f"{converted.total():,} images were converted, since TensorFlow would decode them"
            f" differently or not at all: {kinds}. `Dataset.transform` converts them too. A served"
            " model does not, so send it upright RGB or grey JPEG or PNG, on a white ground.",
            counts={"images": converted.total()},
        )


def on_classes(label: str, plan: Plan, counts: SplitCounts, fitted: Fitted) -> Iterator[Finding]:
    """Warns of a label's imbalance, and of its classes that train lacks."""
    in_train, classes = (
        counts.class_counts(label, plan.train),
        counts.class_order(label, plan.train),
    )
    has_classes, has_names = counts.has_classes(label), "classes" in fitted.features[label].fitted
    is_one_of_several = plan.config.targets.is_list
    subject = f"The label {label!r}" if is_one_of_several else "The label"
    if classes and has_classes and not has_names:
        yield from _on_numbering(subject, label, classes)
    has_weights = has_names or (len(in_train) == 2 and "-1" not in in_train)
    is_of_tokens = fitted.features[label].beside  # Most words are rightly outside any entity.
    if has_classes and in_train and has_weights and not is_of_tokens:
        rarest, commonest = (pick(in_train, key=in_train.__getitem__) for pick in (min, max))
        if in_train[rarest] * _IMBALANCE < in_train[commonest]:
            whose = f" of {label!r}" if is_one_of_several else ""
            yield Finding(
                "imbalance",
                f"The classes{whose} are imbalanced: {plan.train!r} has {in_train[commonest]:,} of"
                f" {commonest!r} and {in_train[rarest]:,} of {rarest!r}. Train with"
                " `Dataset.class_weights`, and do not judge by accuracy alone.",
                columns=(label,),
            )
    unseen = classes[len(in_train) :]
    if unseen and has_names and not fitted.baseline:
        yield Finding(
            "rare_classes",
            f"{subject} has {len(unseen):,} classes that {plan.train!r} lacks:"
            f" {', '.join(map(repr, unseen[:5]))}. The column's `replace` can merge spellings.",
            columns=(label,),
        )


def on_written(written: Written) -> Iterator[Finding]:
    """Warns of values that no model can learn from, and of lists that were cut."""
    for name, count in sorted(written.not_finite.items()):
        if count:
            yield Finding(
                "not_finite",
                f"Feature {name!r} has {count:,} values that are NaN or infinite. Your"
                " `preprocessing_fn` must fill missing values, and guard its divisions and"
                " logarithms.",
                columns=(name,),
                counts={"values": count},
            )
    for name, rows in sorted(written.cut.items()):
        if rows:
            yield Finding(
                "cut_text",
                f"Feature {name!r} was cut in {rows:,} of {written.rows:,} rows. Raise its"
                " `max_length`.",
                columns=(name,),
                counts={"rows": rows},
            )


def _on_numbering(subject: str, label: str, classes: list[str]) -> Iterator[Finding]:
    """Warns of a label whose classes seem to be numbered from something other than 0.

    A loss takes classes as 0 to k-1. A few consecutive numbers that start elsewhere may be classes.
    """
    numbers = sorted(map(int, classes))
    is_consecutive = numbers == list(range(numbers[0], numbers[-1] + 1)) or numbers == [-1, 1]
    if numbers[0] != 0 and is_consecutive and 2 <= len(numbers) <= _MAX_NUMBERED_CLASSES:
        yield Finding(
            "class_numbers",
            f"{subject} is stored as the numbers {', '.join(map(str, numbers))}. If those are"
            f" classes, number them from 0 by `label.classes`:"
            f" {advice.for_classes(label, numbers)}.",
            columns=(label,),
        )
