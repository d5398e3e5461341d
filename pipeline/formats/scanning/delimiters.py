"""Finds the delimiter that cuts the first records of a file most evenly.

DuckDB's sniffer is not used for this. It needs whole records, and where those end depends on the
delimiter, since only a quote at the start of a cell can hold a line break.
"""

import numpy as np
import pyarrow as pa

from pipeline.formats.scanning import delimited
from pipeline.formats.scanning.syntax import Stretch
from transforms import arrays

_CANDIDATES = ("\t", "::", ";", "||", "|", ",")
"""Of equally good ones the first wins. The later are likelier to occur inside cells."""
_RECORDS = 200


def delimiter_of(lines: bytes, quote: str | None) -> str:
    """Takes the first lines of a file, which may end inside a cell. The default is a comma."""
    present = [one for one in _CANDIDATES if one.encode() in lines]
    scores = {one: _score(lines, one, quote) for one in present}
    if not any(scores.values()):  # A quote that is never closed may hide the delimiters.
        scores = {one: _score(lines, one, None) for one in present}
    return max(scores, key=scores.__getitem__) if any(scores.values()) else ","


def _score(lines: bytes, delimiter: str, quote: str | None) -> tuple[float, float] | tuple[()]:
    """Returns the shares of records of the usual width, and of quotes at the edge of a cell."""
    syntax = delimited.syntax_of(delimiter, quote)
    stretch = Stretch(lines + b"\n", syntax)
    ends = stretch.line_ends[stretch.record_ends()]
    if not len(ends):
        return ()
    stretch = Stretch(stretch.data[: ends[:_RECORDS][-1]], syntax)
    records = arrays.cut(stretch.data, np.append(0, ends[:_RECORDS])).view(pa.string())
    is_filled = ~delimited.blank(records, syntax)
    counts = np.bincount(delimited.Grid(stretch).widths()[is_filled], minlength=3)
    usual = int(counts[2:].max())
    if not usual or usual < counts[1] / 2:
        return ()
    return usual / is_filled.sum(), _well_placed_quotes(stretch)


def _well_placed_quotes(stretch: Stretch) -> float:
    if not stretch.has_quotes:
        return 1
    starts, stops = stretch.quote_runs
    opens = stretch.is_boundary(stretch.before_spaces(starts) - 1)
    closes = stretch.is_boundary(stretch.after_spaces(stops))
    return float(((stretch.quoted(starts) | opens) & (stretch.quoted(stops) | closes)).mean())
