"""The config's `filters`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.filters import Filter
from pipeline.plan.prepare_plan import PreparePlan
from transforms.columns import arrays
from transforms.columns.arrays import Ints, Mask


def passes(rule: Filter, table: pa.Table, plan: PreparePlan) -> Mask:
    """Tells which rows of parsed values meet a filter."""
    column = plan.columns[rule.column]
    values = column.cleaned(table[rule.column])
    meets = np.ones(len(values), bool)
    for bound, within in (rule.min, pc.greater_equal), (rule.max, pc.less_equal):
        if bound is not None:
            meets &= arrays.mask(within(values, plan.values(rule.column, [bound])[0]))
    for listed, wanted in (rule.one_of, True), (rule.none_of, False):
        if listed is not None:
            meets &= arrays.mask(pc.is_in(values, plan.values(rule.column, listed))) == wanted
    meets = np.where(column.is_missing(values), not rule.required, meets)
    if rule.measures_text:
        lengths = _lengths(values, rule.unit)
        meets &= lengths >= (rule.min_length or 0)
        meets &= rule.max_length is None or lengths <= rule.max_length
    if rule.to and rule.max_ratio:
        others = _lengths(plan.columns[rule.to].cleaned(table[rule.to]), rule.unit)
        meets &= np.maximum(lengths, others) <= rule.max_ratio * np.minimum(lengths, others)
    return meets


def _lengths(texts: pa.StringArray, unit: str) -> Ints:
    if unit == "chars":
        return pc.utf8_length(texts).to_numpy()
    words = pc.list_value_length(pc.ascii_split_whitespace(texts)).to_numpy()
    return np.where(arrays.lengths_of(texts) > 0, words, 0)
