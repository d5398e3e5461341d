"""Decides by the rows of each value: which spellings are one word, and if a label has two classes.

The launcher counts its sample. The job then counts all of train, which is the same in any order of
the rows. Those counts overrule the sample's.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping

import pyarrow as pa

from pipeline.plan.infer.guess import Guess, Remark
from pipeline.rows import words
from transforms.columns import arrays
from transforms.columns.base import MISSING_INT
from transforms.columns.spelling import MISSING_MARKERS, Column

Counts = Mapping[str, int]
"""The rows of each value. If a column has over `MAX_VALUES`, only one more than that are kept."""

Verdict = tuple[dict[str, str], tuple[str, ...] | None]
"""The results of `replacements` and `two_classes`."""

MAX_VALUES = 1000

_WORD = re.compile(r"\D*[^\W\d_]{3}\D*")
_MARKERS = {marker.lower() for marker in MISSING_MARKERS}
_SHOWN = 5


def counts_of(parsed: pa.Array) -> Counts:
    """Counts parsed strings or whole numbers. Missing values and long texts are left out."""
    counted = parsed.value_counts()
    text = counted.field("values").cast(pa.string())
    is_word = (arrays.lengths_of(text) > 0) & (arrays.lengths_of(text) <= words.MAX_BYTES)
    values, rows = (
        column.filter(is_word)[: MAX_VALUES + 2].to_pylist()
        for column in (text, counted.field("counts"))
    )
    counts = dict(zip(values, rows, strict=True))
    counts.pop(str(MISSING_INT), None)
    return counts


def merged(parts: Iterable[Counts]) -> Counts:
    """Adds up the counts of different rows."""
    total: Counter[str] = Counter()
    for counts in parts:
        total.update(counts)
    return dict(itertools.islice(total.items(), MAX_VALUES + 1))


def verdict(counts: Counts) -> Verdict:
    """Returns all that inference takes from some counts."""
    return replacements(counts), two_classes(counts)


def replacements(counts: Counts) -> dict[str, str]:
    """Maps each rarer spelling to the usual one, unless the values are too many for categories."""
    if len(counts) > MAX_VALUES:
        return {}
    usual = words.usual_spellings(pa.array(counts, pa.string()), pa.array(counts.values()))
    return usual if 2 * (len(counts) - len(usual)) <= sum(counts.values()) else {}


def two_classes(counts: Counts) -> tuple[str, ...] | None:
    """Returns the values in their order, if they are two whole numbers other than 0 and 1."""
    are_two = len(counts) == 2 and all(re.fullmatch(r"-?\d+", value) for value in counts)
    if not are_two or set(counts) == {"0", "1"} or sum(counts.values()) < 4:
        return None
    return tuple(sorted(counts, key=int))


def with_one_spelling(column: Column, replace: Mapping[str, str]) -> Guess:
    """Returns the guess that reads each rarer spelling as the usual one."""
    if not replace:
        return Guess(column)
    merging = column.changed(replace=dict(replace))
    pairs = [f"{old!r} as {new!r}" for old, new in itertools.islice(replace.items(), _SHOWN)]
    more = f", and {len(replace) - _SHOWN:,} more" if len(replace) > _SHOWN else ""
    predicate = f"reads {', '.join(pairs)}{more}. With `type: string` they stay apart."
    return Guess(merging, (Remark("merged_spellings", predicate),))


def guess(column: Column, counts: Counts) -> Guess:
    """Merges the spellings of each word, or asks where letter case may tell two codes apart."""
    replace = replacements(counts)
    merging = with_one_spelling(column, replace)
    for rarer, usual in replace.items():
        if _may_be_two_codes(rarer, usual):
            readings = {"If letter case means nothing": merging.column, "If it does": column}
            remark = Remark("letter_case", f"has {rarer!r} beside {usual!r}.", readings)
            return Guess(column, (remark,))
    return merging


def _may_be_two_codes(rarer: str, usual: str) -> bool:
    """Whether two spellings differ in case as `Aa` and `AA` do, and not as `Oslo` and `OSLO`."""
    if rarer.lower() != usual.lower() or usual.lower() in _MARKERS:
        return False
    plain_cases = usual.lower(), usual.upper(), usual.title(), usual.capitalize()
    return not (_WORD.fullmatch(usual) and (rarer in plain_cases or usual in plain_cases))
