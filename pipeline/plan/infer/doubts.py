"""Finds columns that parse as numbers, and that may well mean something else."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input.parsing.strings import share
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.plan.infer import features

_WITH_POINTS = r"^[-+]?[1-9]\d{0,2}(\.\d{3})+$"
_BELOW_THOUSAND, _HUNDREDS = r"^[-+]?\d{1,3}$", r"^[-+]?[1-9]\d\d$"
_E_CODE = r"^\d+E\d+$"
_SHOWN_BY_SPREADSHEET = r"^\d(\.\d{1,5})?E\+\d\d$"


def of_numbers(name: str, values: pa.StringArray, *, is_point_certain: bool) -> Iterator[Finding]:
    """Yields a stop for each other reading of text that inference has taken for numbers.

    Args:
        values: The cells that are not missing.
        is_point_certain: Whether the format or another column shows that a point is decimal.
    """

    def example(pattern: str) -> str:
        return repr(values.filter(pc.match_substring_regex(values, pattern))[0].as_py())

    may_be_grouped = (
        not is_point_certain and share(values, f"{_WITH_POINTS}|{_BELOW_THOUSAND}") == 1
    )
    if may_be_grouped and share(values, _WITH_POINTS) and share(values, _HUNDREDS):
        yield Finding(
            "thousands_points",
            f"Column {name!r} has {example(_WITH_POINTS)} beside {example(_HUNDREDS)}, and three"
            " digits after every point.",
            {
                "If points mark thousands": advice.for_column(name, type="int", thousands="."),
                "If points are decimal": advice.for_column(name, type="float"),
            },
            (name,),
        )
    if share(values, _E_CODE) > 0.5:
        yield Finding(
            "e_codes",
            f"Column {name!r} has values such as {example(_E_CODE)}, which may be codes.",
            {
                "If they are codes": advice.for_column(name, type="string"),
                "If they are numbers with an exponent": advice.for_column(name, type="float"),
            },
            (name,),
        )
    if features.is_code(name) and share(values, _SHOWN_BY_SPREADSHEET):
        yield Finding(
            "rounded_ids",
            f"Column {name!r} has ids such as {example(_SHOWN_BY_SPREADSHEET)}. A spreadsheet has"
            " rounded them, so different ids are equal. Export the column again as text.",
            {"If they are amounts": advice.for_column(name, type="float")},
            (name,),
        )
