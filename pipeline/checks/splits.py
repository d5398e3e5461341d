"""Findings on whether a held-out score would be honest."""

from collections.abc import Iterator, Mapping

from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.plan.plan import Plan
from pipeline.prepare.splitting.split_counts import SplitCounts, is_far
from transforms.columns import boxes

_MIN_KEYS_IN_A_SPLIT, _MANY_COPIES = 50, 5
_OUT_OF_FOLD_SHARE = 0.2
_MAX_SHARED, _UNEVEN_SIGMAS = 0.01, 6


def label_in_key(plan: Plan) -> Iterator[Finding]:
    """Yields a finding if `split.key` includes a label.

    Rows that are otherwise equal would then be sorted into splits by their label.
    """
    config = plan.config
    key = set(config.split.key or ()) if config.split.goes_by_key else set()
    labels, non_labels = sorted(key & plan.label_columns), key - plan.label_columns
    has_an_id = not non_labels.isdisjoint(config.split.ignore or ())
    if labels and non_labels and not has_an_id and _is_divided(plan):
        kept = [name for name in config.split.key or () if name in non_labels]
        yield Finding(
            "label_in_key",
            f"`split.key` has the label {labels[0]!r}, so rows that differ only in that would be"
            " sorted into splits by it.",
            {"To leave it out": advice.setting("split", {"key": kept})},
            tuple(labels),
        )


def few_keys(plan: Plan, counts: SplitCounts) -> Iterator[Finding]:
    """Yields a finding if the distinct rows are too few, or too uneven, to divide.

    Copies of a row stay together, so a few large sets of copies cannot meet the split's ratios or
    fill the folds.
    """
    config, shares = plan.config, plan.config.split.shares
    has_default_key = not (
        config.has_own_key or config.shape_key or plan.prepare.places_copies_apart
    )
    if not has_default_key:
        return
    key_shares = shares if config.split.goes_by_key and len(shares) > 1 else {}
    needed_shares = [*key_shares.values(), *[_OUT_OF_FOLD_SHARE] * plan.prepare.draws_folds]
    rows = sum(counts.rows[name] for name in config.split.names or [plan.train])
    keys = counts.units.distinct
    are_few = (
        keys * min(needed_shares, default=1) < _MIN_KEYS_IN_A_SPLIT and rows >= _MANY_COPIES * keys
    )
    are_uneven = any(
        is_far(counts.rows[name], rows, key_shares[name], _UNEVEN_SIGMAS) for name in key_shares
    )
    if (
        rows
        and needed_shares
        and (are_few or are_uneven or (keys < rows and not counts.rows[plan.train]))
    ):
        sizes = ", ".join(f"{name} {counts.rows[name]:,}" for name in key_shares)
        yield Finding(
            "few_keys",
            f"Rows that are equal in {advice.listed(plan.prepare.unit_columns)} stay together, and"
            f" {rows:,} rows are copies of only {keys:,}. Those are too few or too uneven for"
            + (f" the split's ratios ({sizes})." if key_shares else " out-of-fold values.")
            + " If the rows of one user or the like belong together, name that as `split.key`.",
            _choices_for_copies(plan) | _choice_of_key(plan),
            counts={"rows": rows, "keys": keys},
        )


def shared_rows(
    plan: Plan, also_in_train: Mapping[str, int], rows: Mapping[str, int]
) -> Iterator[Finding]:
    """Yields a finding if the input's own splits have copies of train's rows outside train."""
    if not plan.config.has_given_splits or plan.config.split.copies == "apart":
        return
    shared = {
        name: count for name, count in also_in_train.items() if count > _MAX_SHARED * rows[name]
    }
    if shared:
        ignored = advice.listed(plan.prepare.ignored_columns)
        yield Finding(
            "shared_rows",
            f"{_in_splits(shared, rows)} are in {plan.train!r} too"
            + (f", but for {ignored}." if ignored else ".")
            + " A score on them would be too good.",
            _choices_for_copies(plan),
            counts=shared,
        )


def shared_keys(
    plan: Plan, shared: Mapping[str, int], rows: Mapping[str, int]
) -> Iterator[Finding]:
    """Yields a finding if the input files put rows of one key in both train and another split."""
    if shared:
        key = list(plan.prepare.unit_columns)
        files = [pattern for *_, pattern in plan.config.input.patterns]
        choices = {"To keep one row of each key, and train's first": advice.setting("dedupe", key)}
        has_own_splits = boxes.CLASS_IDS in plan.config.targets.labels
        if not (has_own_splits or any(column for _, column, _ in plan.config.input.patterns)):
            choices["To split all rows anew, by the key"] = advice.setting(
                "input", {"files": files}
            )
        yield Finding(
            "shared_keys",
            f"{_in_splits(shared, rows)} have a {advice.listed(key)} that {plan.train!r} has too,"
            " and such rows must stay together, since that is the split's key.",
            choices,
            tuple(key),
            dict(shared),
        )


def _is_divided(plan: Plan) -> bool:
    return len(plan.config.split.names) > 1


def _in_splits(counts: Mapping[str, int], rows: Mapping[str, int]) -> str:
    parts = (f"{counts[name]:,} of {rows[name]:,} rows of {name!r}" for name in sorted(counts))
    return " and ".join(parts)


def _choices_for_copies(plan: Plan) -> dict[str, str]:
    compared = [
        name for name in plan.prepare.identity_columns if name not in plan.prepare.ignored_columns
    ]
    return {
        "If equal rows are separate observations": advice.setting("split", {"copies": "apart"}),
        "If they are repeats": advice.setting(
            "dedupe", compared if plan.prepare.ignored_columns else True
        ),
    }


def _choice_of_key(plan: Plan) -> dict[str, str]:
    if not (plan.prepare.ignored_columns and plan.config.split.goes_by_key):
        return {}
    name = plan.prepare.ignored_columns[0]
    return {f"If each {name!r} is an example of its own": advice.setting("split", {"key": name})}
