"""Tells which strings are one word in several spellings, such as `male`, `Male` and `male.`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from transforms.columns import arrays

MAX_BYTES = 64
"""A longer string is a text, and not a word."""

_ENDINGS = " .,;"


def without_spelling(text: pa.StringArray) -> pa.StringArray:
    """Drops letter case, width, repeated spaces and a final stop. Hashes depend on the result."""
    codes = np.frombuffer(arrays.joined(text), np.uint8)
    if codes.max(initial=0) < 128:
        text = pc.ascii_lower(text)
    else:
        text = pc.utf8_lower(pc.utf8_normalize(text, "NFKD"))
    if codes.min(initial=128) <= ord(" ") or codes.max(initial=0) >= 128:
        text = pc.replace_substring_regex(text, r"\s\s+", " ")
    return pc.ascii_rtrim(text, _ENDINGS)


def usual_spellings(values: pa.StringArray, counts: pa.Int64Array) -> dict[str, str]:
    """Maps each rarer spelling of a word to the commonest, given distinct values and their counts.

    A value with no letter is no word.
    """
    table = pa.table({"value": values, "count": counts})
    has_letter = arrays.mask(pc.match_substring_regex(values, r"\pL"))
    table = table.filter(has_letter & (arrays.lengths_of(values) <= MAX_BYTES))
    table = table.sort_by([("count", "descending"), ("value", "ascending")])
    commonest_first = arrays.flat(table["value"])
    words = without_spelling(commonest_first)
    usual = commonest_first.take(pc.index_in(words, words))
    is_rarer = pc.not_equal(usual, commonest_first)
    pairs = (column.filter(is_rarer).to_pylist() for column in (commonest_first, usual))
    return dict(sorted(zip(*pairs, strict=True)))
