"""Recognises answers that are spelt in several ways, such as `Yes`, `yes`, `No` and `NO`."""

import collections

import pyarrow as pa

from pipeline.plan.infer.guess import tolerable
from transforms.columns.spelling import MISSING_MARKERS

_PAIRS = (("yes", "no"), ("true", "false"), ("y", "n"), ("t", "f"), ("on", "off"))
_CASES = (str.lower, str.title, str.upper)
_MARKERS = {marker.lower() for marker in MISSING_MARKERS}
_MAX_SPELLINGS = 100


def answers_in(values: pa.StringArray) -> dict[str, str]:
    """Maps each spelling of a yes or no answer to its standard spelling. Other text gives {}.

    The standard spelling has the commonest letter case, and is a word rather than `1` or `0`.
    """
    distinct = values.value_counts()
    if len(distinct) > _MAX_SPELLINGS:
        return {}
    present = (entry for entry in distinct.to_pylist() if entry["values"].lower() not in _MARKERS)
    counts = collections.Counter({entry["values"]: entry["counts"] for entry in present})
    for yes, no in _PAIRS:
        meanings = {yes: yes, no: no, "1": yes, "0": no}
        answers = {key: meanings[key.lower()] for key in sorted(counts) if key.lower() in meanings}
        non_answers = counts.total() - sum(counts[key] for key in answers)
        if any(key.isalpha() for key in answers) and tolerable(non_answers, counts.total()):
            if len(answers) == len(set(answers.values())):
                return {key: key for key in answers}
            case = max(_CASES, key=lambda case: counts[case(yes)] + counts[case(no)])
            return {key: case(meaning) for key, meaning in answers.items()}
    return {}
