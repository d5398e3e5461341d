"""Recognises ids that are unique to their row. Copies of a row may differ in such ids.

The launcher guesses from its sample. The job then gathers evidence on all of train, which is the
same in any order of the rows. That evidence overrules the guess.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input import parsing
from pipeline.rows import hashing
from pipeline.rows.hashing import DistinctSample
from transforms.columns import arrays, distinct
from transforms.columns.spelling import Column

ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|index|instant|unnamed: 0)$)|[a-z]I[dD]$")
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
"""The letters of scripts that put no spaces between words."""

_NO_CODE = rf"\s|{UNSPACED}|^[+-]?[\d,]*\.\d+([eE][+-]?\d+)?$|^\d{{4}}-\d\d-\d\d(T[\d:.+Z-]+)?$"
"""Matches strings that are not codes: prose, fractions and times.

A column of fractions or times holds strings if an op such as `vocabulary` reads it.
"""

ENOUGH_ROWS, MOSTLY_UNIQUE = 20, 0.9
_MAYBE_UNIQUE, _MAX_STEP = 0.5, 2


@dataclass(frozen=True)
class IdEvidence:
    """What some rows show of a column of whole numbers or of strings.

    Attributes:
        rows: How many rows have a value.
        non_codes: How many of the strings are sentences, fractions or times, and so are not ids.
        span: The lowest and the highest of the numbers.
    """

    type: str
    rows: int
    values: DistinctSample
    non_codes: int = 0
    span: tuple[int, int] | None = None

    @classmethod
    def of(cls, parsed: pa.Array, column: Column) -> "IdEvidence":
        """Returns the evidence in a column's parsed values."""
        values = _present(parsed, column)
        if column.type == "string":
            non_codes = int(arrays.mask(pc.match_substring_regex(values, _NO_CODE)).sum())
            hashes = distinct.digests(values)[0]
            return cls("string", len(values), DistinctSample.of(hashes), non_codes)
        numbers = values.to_numpy()
        span = (int(numbers.min()), int(numbers.max())) if len(numbers) else None
        return cls("int", len(numbers), DistinctSample.of(hashing.mix(numbers)), span=span)

    @classmethod
    def merge(cls, parts: Sequence["IdEvidence"]) -> "IdEvidence":
        """Returns the evidence that `of` would give for the rows of all parts together."""
        ends = [end for part in parts for end in part.span or ()]
        return cls(
            parts[0].type,
            sum(part.rows for part in parts),
            DistinctSample.merge([part.values for part in parts]),
            sum(part.non_codes for part in parts),
            (min(ends), max(ends)) if ends else None,
        )

    @property
    def unique_share(self) -> float:
        """The distinct values as a share of the rows."""
        return len(self.values.counts) / max(int(self.values.counts.sum()), 1)

    def is_id(self, name: str, step: float | None = None) -> bool:
        """Whether the column is an id.

        An id is nearly unique, and also is named as an id, holds codes, or counts the rows.

        Args:
            step: The usual distance between the sorted numbers, if these rows are only a sample.
        """
        if self.unique_share <= MOSTLY_UNIQUE or self.rows < 2:
            return False
        if _is_named_as_id(name) or self.rows < ENOUGH_ROWS:
            return _is_named_as_id(name)
        if not self.span:
            return 2 * self.non_codes < self.rows
        return (step or (self.span[1] - self.span[0]) / self.rows) <= _MAX_STEP


def verdicts(
    cells: Mapping[str, pa.Array],
    spellings: Mapping[str, Column],
    known: Mapping[str, IdEvidence],
    *,
    is_whole: bool,
) -> dict[str, bool]:
    """Returns, for each column that could be an id, whether it is one.

    Args:
        cells: The cells of a sample.
        known: What an earlier attempt at the job has found in all rows.
        is_whole: Whether the sample holds all rows.
    """
    is_id_by_name = {}
    for name, column in spellings.items():
        if name not in cells or column.row_shape or column.type not in ("int", "string"):
            continue
        if column.unit or column.format:
            continue
        if name in known and known[name].type == column.type:
            is_id_by_name[name] = known[name].is_id(name)
        elif not pa.types.is_nested(cells[name].type) or arrays.is_list(cells[name].type):
            parsed = parsing.parse(cells[name], column).values
            evidence = IdEvidence.of(parsed, column)
            has_codes = evidence.non_codes <= MOSTLY_UNIQUE * evidence.rows
            if evidence.unique_share > _MAYBE_UNIQUE and (has_codes or _is_named_as_id(name)):
                step = None if is_whole or not evidence.span else _usual_step(parsed, column)
                is_id_by_name[name] = evidence.is_id(name, step)
    return is_id_by_name


def is_named_as_row_id(name: str) -> bool:
    """Whether a name alone says that a column numbers the rows. `user_id` does not.

    Such a number often starts again in each file, so it need not be unique.
    """
    return bool(
        re.fullmatch(
            r"(?i)(row[\W_]?)?(id|uuid|guid|index)|row[\W_]?(number|num|no|nr)|unnamed: 0", name
        )
    )


def row_numbers(columns: Mapping[str, Column], *, has_header: bool) -> set[str]:
    """Returns the columns that number the rows. pandas and R write such a column with no name."""
    names = set(filter(is_named_as_row_id, columns))
    is_first_unnamed = has_header and "c0" in columns and "c1" not in columns
    return names | {"c0"} if is_first_unnamed and columns["c0"].type == "int" else names


def _is_named_as_id(name: str) -> bool:
    return bool(ID_NAME.search(name))


def _present(parsed: pa.Array, column: Column) -> pa.Array:
    raw = parsing.raw_column("", column)
    cleaned = raw.cleaned(parsed)
    return cleaned.filter(~raw.is_missing(cleaned))


def _usual_step(parsed: pa.Array, column: Column) -> float | None:
    steps = np.diff(np.unique(_present(parsed, column).to_numpy()).astype(np.float64))
    return float(np.median(steps)) if len(steps) else None
