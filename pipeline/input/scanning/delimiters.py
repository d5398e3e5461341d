"""Finds the delimiter that cuts the first records of a file most evenly.

DuckDB's sniffer is not used for this. It needs whole records, and where those end depends on the
delimiter, since only a quote at the start of a cell can hold a line break.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input.scanning import delimited
from pipeline.input.scanning.syntax import TextBlock
from transforms.columns import arrays

_CANDIDATES = ("\t", ",", "|", ";", "::")
"""Of equally good ones the first wins."""
_RECORDS = 200


def delimiter_of(lines: bytes, quote: str | None, width: int | None) -> str:
    """Takes the first lines of a file, which may end inside a cell. The default is a comma.

    Args:
        width: How many columns the config names, if it does.
    """
    present = [one for one in _CANDIDATES if one.encode() in lines]
    scores = {one: _score(lines, one, quote, width) for one in present}
    if not any(scores.values()):  # A quote that is never closed may hide the delimiters.
        scores = {one: _score(lines, one, None, width) for one in present}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _score(lines: bytes, delimiter: str, quote: str | None, width: int | None) -> tuple[float, ...]:
    """Returns the signs that a delimiter is right, the weightiest first. It may have none."""
    syntax = delimited.syntax_of(delimiter, quote)
    stretch = TextBlock(lines + b"\n", syntax)
    ends = stretch.line_ends[stretch.record_ends()]
    if not len(ends):
        return ()
    stretch = TextBlock(stretch.data[: ends[:_RECORDS][-1]], syntax)
    records = arrays.cut(stretch.data, np.append(0, ends[:_RECORDS])).view(pa.string())
    is_filled = ~delimited.blank(records, syntax)
    counts = np.bincount(delimited.Grid(stretch).widths()[is_filled], minlength=3)
    usual_width = 2 + int(counts[2:].argmax())
    if not counts[usual_width] or counts[usual_width] < counts[1] / 2:
        return ()
    number = r"\s*[-+]?\d+([.,]\d+)?\s*"
    cells = pc.split_pattern(records.filter(is_filled), delimiter).flatten()
    return (
        counts[usual_width] / is_filled.sum(),
        _well_placed_quotes(stretch),
        usual_width == width,
        pc.all(pc.match_substring_regex(cells, f"^{number}$")).as_py(),  # As in `1,5;2,5`.
        usual_width,
    )


def _well_placed_quotes(stretch: TextBlock) -> float:
    if not stretch.has_quotes:
        return 1
    starts, stops = stretch.quote_runs
    opens = stretch.is_boundary(stretch.before_spaces(starts) - 1)
    closes = stretch.is_boundary(stretch.after_spaces(stops))
    return float(((stretch.quoted(starts) | opens) & (stretch.quoted(stops) | closes)).mean())
