"""Finds spellings of one category, such as `male` and `Male`, that inference has not merged."""

import itertools
from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.plan.plan import Plan
from pipeline.rows import words
from pipeline.write.report.sample import Samples
from transforms.columns import arrays
from transforms.features.stored import StoredFeatures
from transforms.ops.interfaces import Reportable, reads_prose

_MAX_KNOWN, _MAX_LISTED, _MAX_FINDINGS = 20_000, 30, 20
_MIN_USUAL, _RARE = 5, 0.01


def spellings(
    samples: Samples, features: StoredFeatures, plan: Plan, assets: str
) -> Iterator[Finding]:
    """Yields a finding on each column that has a category in several spellings.

    It looks at the samples, and at the vocabularies and classes, which have seen all of train.
    """
    findings: dict[str, Finding] = {}
    for name, feature in plan.dag.features.items():
        column, first_op = feature.column, feature.ops[0]
        if not column or column.name not in plan.spellings:
            continue
        if not column.type.is_text or reads_prose(first_op) or "float" in first_op.takes:
            continue
        sampled = {split: sample.columns[column.name].present for split, sample in samples.items()}
        op, fitted = features[name].fitted_ops(name, assets)[0]
        is_small = fitted.values.get("size", 0) <= _MAX_KNOWN
        known = pa.array(
            op.known_values(fitted) if is_small and isinstance(op, Reportable) else (), pa.string()
        )
        if finding := _unknown(column.name, sampled, known, plan):
            findings[column.name] = finding
        elif variants := variants_in(pa.concat_arrays(sampled.values()), known):
            findings.setdefault(column.name, _apart(column.name, variants, plan))
    stops_first = sorted(findings.values(), key=lambda finding: finding.outcome != "stop")
    yield from stops_first[:_MAX_FINDINGS]


def variants_in(sampled: pa.StringArray, known: pa.StringArray) -> dict[str, str]:
    """Maps each rarer spelling of a common word to the usual one.

    `known` holds values from beyond the sample.
    """
    counted = pa.concat_arrays([sampled, known]).value_counts()
    values, counts = counted.field("values"), counted.field("counts")
    common = set(values.filter(pc.greater(counts, _MIN_USUAL)).to_pylist())
    variants = words.usual_spellings(values, counts).items()
    of_common = ((rarer, usual) for rarer, usual in variants if usual in common and len(usual) > 1)
    return dict(itertools.islice(of_common, _MAX_LISTED))


def _unknown(
    name: str, sampled: Mapping[str, pa.StringArray], known: pa.StringArray, plan: Plan
) -> Finding | None:
    """Returns a stop if rows from another source than train's have only spelt its words anew."""
    is_reused = bool(plan.config.transform_from)
    if not (is_reused or plan.config.has_given_splits):
        return None
    known_words = words.without_spelling(known)
    if len(known_words.unique()) < len(known):  # Train itself tells such spellings apart.
        return None
    for split, values in sampled.items():
        unknown = values.filter(~arrays.mask(pc.is_in(values, known)))
        meant = known.take(pc.index_in(words.without_spelling(unknown), known_words))
        respelt, meant = unknown.filter(meant.is_valid()), meant.drop_null()
        if len(respelt) > _RARE * len(values):
            variants = dict(sorted(zip(respelt.to_pylist(), meant.to_pylist(), strict=True)))
            remedy = " Spell them as before, or fit a new graph." if is_reused else ""
            return Finding(
                "unknown_spellings",
                f"In {split!r}, {len(respelt) / len(values):.0%} of {name!r} is spelt otherwise"
                f" than the graph knows, as {respelt[0].as_py()!r} is for {meant[0].as_py()!r}."
                f" Those values would be unknown.{remedy}",
                {} if is_reused else {"If they mean the same": _merging(name, variants, plan)},
                (name,),
            )
    return None


def _apart(name: str, variants: Mapping[str, str], plan: Plan) -> Finding:
    rarer, usual = next(iter(variants.items()))
    message = f"Column {name!r} has {rarer!r} beside {usual!r}, and keeps them apart."
    if not plan.config.transform_from:
        message += f" If they mean the same, set {_merging(name, variants, plan)}."
    return Finding("spellings", message, columns=(name,))


def _merging(name: str, variants: Mapping[str, str], plan: Plan) -> str:
    column = plan.config.columns[name]
    kept = {old: variants.get(new, new) for old, new in column.replace.items()}
    return advice.for_spelling(name, column.changed(replace=kept | dict(variants)))
