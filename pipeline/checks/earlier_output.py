"""Refuses to put a row on another side than an earlier output has it on."""

from collections.abc import Collection

from pipeline import advice
from pipeline.errors import DataError
from pipeline.output import layout
from pipeline.output.publishing import swap
from pipeline.planning.plan import Plan
from pipeline.splits.base import Split

CODE = "changed_hash"


def check_hashes(plan: Plan, key_kinds: Collection[str] = (), *, is_append: bool) -> None:
    """Raises a DataError if the output that gives the graph has hashed the same rows otherwise.

    Args:
        key_kinds: The kinds of value that the split's key has, once the job has read them.
    """
    earlier = plan.config.transform_from
    manifest = swap.described(earlier) if earlier else None
    if not (earlier and manifest and manifest.other_hashes):
        return
    same_keys = manifest.other_hashes.same_keys
    before = swap.config_of(earlier).split
    keeps_hash = same_keys and {*key_kinds} <= {*same_keys} and plan.config.split.key == before.key
    would_move = _draws_again(plan, before) and not keeps_hash
    has_row_hashes = any(name.startswith(layout.ROW_HASHES) for name in manifest.files)
    if not (would_move or (is_append and has_row_hashes)):
        return
    effect = "could get another split than it has there" if would_move else "cannot be compared"
    message = (
        f"[{CODE}] {earlier} has hashed its rows otherwise than this version does, so a row"
        f" {effect}. Build it again from all its files, into a new folder, and evaluate only models"
        " that are trained on that."
    )
    if not is_append:
        patterns = [pattern for *_, pattern in plan.config.input.patterns]
        unsplit = advice.setting("input", {"files": {"scored": patterns}})
        message += f" To apply its graph and split no rows: {unsplit}"
    raise DataError(message)


def _draws_again(plan: Plan, before: Split) -> bool:
    """Whether the job hashes the key that the earlier output did, or the default in its place."""
    config, split, earlier_key = plan.config, plan.config.split, set(before.key or ())
    is_same_draw = split.is_stable and before.is_stable and split.seed == before.seed
    is_same_key = set(split.key or ()) == earlier_key or not config.has_own_key
    has_earlier_key = earlier_key <= plan.columns.keys()
    return is_same_draw and len(split.names) > 1 and is_same_key and has_earlier_key
