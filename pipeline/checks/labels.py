"""Findings on features that give a label away, and on labels that a model cannot have learned."""

import difflib
from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pyarrow as pa

from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.plan.features import BoundLabel
from pipeline.plan.plan import Plan
from pipeline.prepare.splitting.split_counts import SplitCounts
from transforms.columns import arrays
from transforms.columns.raw_column import RawColumn
from transforms.features.stored import StoredFeatures
from transforms.ops.interfaces import inverts_to_text, refuses_rows
from transforms.sql.evaluating import table_with_derived

COMPARED_ROWS = 5000
_ENOUGH_ROWS, _ROWS_OF_A_CLASS = 20, 5
_MAX_MATCHED_CLASSES, _SIMILAR = 200, 0.8


def readers_of_label(plan: Plan) -> Iterator[Finding]:
    """Yields a finding for each declared feature that reads a label.

    Such a feature would be in the records, but no serving request can supply it.
    """
    for name, feature in plan.dag.features.items():
        lineage = {source for column in feature.columns for source in column.lineage}
        is_part_of_label = any(
            label.feature and feature in label.feature.upstream for label in plan.labels
        )
        if name not in plan.config.targets.names and not is_part_of_label:
            yield from _label_leak(name, sorted(lineage & plan.label_columns), plan)


def histories_of_label(plan: Plan) -> Iterator[Finding]:
    """Yields a note for each used history that takes a label as known the moment it has passed."""
    config, used = plan.config, {column.name for column in plan.inputs}
    for name, history in config.history.items():
        is_of_label = history.own_source and not config.lineage([history.own_source]).isdisjoint(
            plan.label_columns
        )
        if is_of_label and history.delay is None and name in used:
            yield Finding(
                "undelayed_label",
                f"The history {name!r} takes the label of each earlier row as known. If labels come"
                " later, as chargebacks do, the score is too high. Give it that `delay`, or 0.",
                columns=(name,),
            )


def readers_in_function(plan: Plan, features: StoredFeatures) -> Iterator[Finding]:
    """Yields a finding for each output of a `preprocessing_fn` that reads a label.

    Only the function's traced graph shows which columns an output reads.
    """
    targets = plan.config.targets
    for name, feature in features.items():
        if not feature.columns and name not in targets.names:
            labels = [target for target in feature.targets if target in targets.labels]
            yield from _label_leak(name, labels, plan)


def copies_of_label(plan: Plan, inferred: Collection[str], train: pa.Table) -> Iterator[Finding]:
    """Yields a finding for each inferred feature that maps one to one onto a label.

    The values are compared in a sample of train.
    """
    columns = [plan.columns[name] for name in plan.dag.features if name in inferred]
    columns = [column for column in columns if _is_comparable(column)]
    labels = [label.column for label in plan.labels if _is_comparable(label.column)]
    if plan.shape.serves_label_column or len(train) < _ENOUGH_ROWS or not columns:
        return
    train = table_with_derived(train[:COMPARED_ROWS], [*columns, *labels])
    for label in labels:
        label_values = _cleaned(label, train)
        for column in columns:
            if _mirrors_labels(_cleaned(column, train), label_values):
                yield Finding(
                    "label_leak",
                    f"Column {column.name!r} equals the label {label.name!r}, value for value, so"
                    " a feature of it would give the label away.",
                    {"To leave it out": advice.setting("drop", [*plan.config.drop, column.name])},
                    (column.name,),
                )


def unknown_classes(plan: Plan, counts: SplitCounts) -> Iterator[Finding]:
    """Yields a finding if most rows of a held-out split have classes that train lacks.

    Such classes are often other spellings of train's classes.
    """
    for label in plan.labels:
        first_op = label.feature.ops[0] if label.feature else None
        finds_classes = first_op and inverts_to_text(first_op) and not refuses_rows(first_op)
        if not finds_classes:
            continue
        in_train = counts.class_counts(label.name, plan.train)
        for split in sorted(counts.rows) if in_train else ():
            in_split = counts.class_counts(label.name, split)
            unknown = {name: rows for name, rows in in_split.items() if name not in in_train}
            if 2 * sum(unknown.values()) > sum(in_split.values()):
                yield from _unknown_classes_in_split(label, split, unknown, list(in_train), plan)


def _label_leak(feature: str, labels: list[str], plan: Plan) -> Iterator[Finding]:
    if labels and not plan.shape.serves_label_column:
        is_inferable = feature in plan.config.derive
        dropped = advice.setting("drop", [*plan.config.drop, feature])
        yield Finding(
            "label_leak",
            f"Feature {feature!r} reads the label {labels[0]!r}. A model would learn from it, and"
            " serving cannot give it. Leave the feature out.",
            {"If it was inferred": dropped} if is_inferable else {},
            (feature,),
        )


def _unknown_classes_in_split(
    label: BoundLabel, split: str, unknown: Mapping[str, int], known: list[str], plan: Plan
) -> Iterator[Finding]:
    """Yields the finding on one split's unknown classes.

    A few rows of a new class are no reason to stop, unless its name resembles a known class.
    """
    spellings, rows = _other_spellings(list(unknown), known), sum(unknown.values())
    if rows < _ROWS_OF_A_CLASS and not spellings:
        return
    name, choices = label.column.name, {}
    if spellings and name in plan.spellings:
        column = plan.config.columns[name]
        merged = column.changed(replace=column.replace | spellings)
        setting = advice.for_spelling(name, merged)
        choices["If they are other spellings of train's"] = setting
    yield Finding(
        "unknown_classes",
        f"In {split!r}, {rows:,} rows have a class of {label.name!r} that {plan.train!r} lacks:"
        f" {advice.listed(list(unknown))}. No model could predict those.",
        choices,
        (label.name,),
        {split: rows},
    )


def _other_spellings(unknown: list[str], known: list[str]) -> dict[str, str]:
    if max(len(unknown), len(known)) > _MAX_MATCHED_CLASSES:
        return {}
    by_folded_name = {name.casefold().strip(" ."): name for name in known}
    nearest = {
        name: difflib.get_close_matches(name.casefold().strip(" ."), by_folded_name, 1, _SIMILAR)
        for name in unknown
    }
    return {name: by_folded_name[matches[0]] for name, matches in nearest.items() if matches}


def _is_comparable(column: RawColumn) -> bool:
    return not (column.shape or column.type.is_file)


def _cleaned(column: RawColumn, rows: pa.Table) -> pa.Array:
    return column.cleaned(arrays.plain(rows[column.name]))


def _mirrors_labels(values: pa.Array, labels: pa.Array) -> bool:
    """Whether a column's values stand for the labels, one to one.

    Any two columns of unique values match one to one. So the values may differ from the labels only
    if the classes repeat. Otherwise they must equal the labels.
    """
    label_codes, codes = arrays.codes(labels), arrays.codes(values)
    class_sizes = np.bincount(label_codes)
    if len(labels) - class_sizes.max() < _ROWS_OF_A_CLASS or not np.array_equal(codes, label_codes):
        return False
    if len(class_sizes) * _ROWS_OF_A_CLASS <= len(labels):
        return True
    are_numbers = arrays.is_numeric(values) and arrays.is_numeric(labels)
    return np.array_equal(values, labels) if are_numbers else bool(values.equals(labels))
