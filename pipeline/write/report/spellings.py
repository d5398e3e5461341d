"""Finds categories that are one word in several spellings, such as `male`, `Male` and `male.`."""

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.plan.plan import Plan
from pipeline.write.report.sample import Samples
from transforms.features.stored import StoredFeatures
from transforms.ops.interfaces import Reportable, reads_prose

_MAX_KNOWN = 20_000
_MIN_USUAL, _MAX_LENGTH, _MAX_LISTED, _MAX_WARNINGS = 5, 100, 30, 20


def spellings(
    samples: Samples, features: StoredFeatures, plan: Plan, assets: str
) -> Iterator[Finding]:
    """Warns of each column that has a category in several spellings.

    It looks at the samples, and at the vocabularies and classes, which have seen all of train.
    """
    variants_by_column: dict[str, dict[str, str]] = {}
    for name, feature in plan.dag.features.items():
        column, first_op = feature.column, feature.ops[0]
        if not column or column.name not in plan.spellings:
            continue
        if not column.type.is_text or reads_prose(first_op) or "float" in first_op.takes:
            continue
        sampled = pa.concat_arrays(
            [sample.columns[column.name].present for sample in samples.values()]
        )
        op, fitted = features[name].fitted_ops(name, assets)[0]
        is_small = fitted.values.get("size", 0) <= _MAX_KNOWN
        known = pa.array(
            op.known_values(fitted) if is_small and isinstance(op, Reportable) else (), pa.string()
        )
        if variants := variants_in(sampled, known):
            variants_by_column[column.name] = variants
    for name, variants in list(variants_by_column.items())[:_MAX_WARNINGS]:
        yield Finding(
            "spellings", _warning(name, variants, plan.spellings[name].replace), columns=(name,)
        )


def variants_in(sampled: pa.StringArray, known: pa.StringArray) -> dict[str, str]:
    """Maps each rarer spelling to the usual one. `known` holds values from beyond the sample."""
    counted = pa.concat_arrays([sampled, known]).value_counts()
    values, counts = counted.field("values"), counted.field("counts")
    table = pa.table({"value": values, "count": counts, "word": _without_spelling(values)})
    is_word = pc.match_substring_regex(table["word"], r"\pL.|^-?\d+$")
    table = table.filter(pc.and_(is_word, pc.less(pc.binary_length(values), _MAX_LENGTH)))
    if len(table["word"].unique()) == len(table):
        return {}
    table = table.sort_by([("count", "descending"), ("value", "ascending")])
    groups = table.group_by("word", use_threads=False).aggregate(
        [("value", "list"), ("count", "max")]
    )
    is_varied = pc.greater(pc.list_value_length(groups["value_list"]), 1)
    groups = groups.filter(pc.and_(is_varied, pc.greater(groups["count_max"], _MIN_USUAL)))
    spelling_lists = groups["value_list"][:_MAX_LISTED].to_pylist()
    return {odd: usual for usual, *rarer in spelling_lists for odd in rarer}


def _without_spelling(values: pa.StringArray) -> pa.StringArray:
    """Drops letter case, width, spare spaces, a final stop, and the `.0` of a whole number."""
    text = pc.utf8_lower(pc.utf8_normalize(values, "NFKD"))
    text = pc.replace_substring_regex(text, r"^(-?\d+)\.0+$", r"\1")
    return pc.utf8_trim(pc.replace_substring_regex(text, r"\s+", " "), " .,;")


def _warning(name: str, variants: Mapping[str, str], replace: Mapping[str, str]) -> str:
    odd, usual = next(iter(variants.items()))
    merged = {old: variants.get(new, new) for old, new in replace.items()} | dict(variants)
    return (
        f"Column {name!r} has {odd!r} beside {usual!r}, and each spelling gets an id of its own. If"
        f" they mean the same, set {advice.for_column(name, replace=merged)}."
    )
