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
"""If several candidates score the same, the first wins."""
_RECORDS = 200


def delimiter_of(lines: bytes, quote: str | None, width: int | None) -> str:
    """Returns the likeliest delimiter, or a comma if no candidate fits.

    `lines` are the first lines of a file, and may end inside a cell.

    Args:
        width: How many columns the config names, if it does.
    """
    present = [delimiter for delimiter in _CANDIDATES if delimiter.encode() in lines]
    scores = {delimiter: _score(lines, delimiter, quote, width) for delimiter in present}
    if not any(scores.values()):  # A quote that is never closed may hide the delimiters.
        scores = {delimiter: _score(lines, delimiter, None, width) for delimiter in present}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _score(lines: bytes, delimiter: str, quote: str | None, width: int | None) -> tuple[float, ...]:
    """Returns the evidence for a delimiter, weightiest first, or () if there is none."""
    syntax = delimited.syntax_of(delimiter, quote)
    block = TextBlock(lines + b"\n", syntax)
    ends = block.line_ends[block.record_ends()]
    if not len(ends):
        return ()
    block = TextBlock(block.data[: ends[:_RECORDS][-1]], syntax)
    records = arrays.cut(block.data, np.append(0, ends[:_RECORDS])).view(pa.string())
    is_filled = ~delimited.blank(records, syntax)
    counts = np.bincount(delimited.Grid(block).widths()[is_filled], minlength=3)
    usual_width = 2 + int(counts[2:].argmax())
    if not counts[usual_width] or counts[usual_width] < counts[1] / 2:
        return ()
    number = r"\s*[-+]?\d+([.,]\d+)?\s*"
    cells = pc.split_pattern(records.filter(is_filled), delimiter).flatten()
    return (
        counts[usual_width] / is_filled.sum(),
        _well_placed_quotes(block),
        usual_width == width,
        pc.all(pc.match_substring_regex(cells, f"^{number}$")).as_py(),  # As in `1,5;2,5`.
        usual_width,
    )


def _well_placed_quotes(block: TextBlock) -> float:
    if not block.has_quotes:
        return 1
    starts, stops = block.quote_runs
    opens = block.is_boundary(block.before_spaces(starts) - 1)
    closes = block.is_boundary(block.after_spaces(stops))
    return float(((block.quoted(starts) | opens) & (block.quoted(stops) | closes)).mean())
