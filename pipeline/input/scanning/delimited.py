"""Cuts CSV records into cells, with Arrow's parser."""

import codecs
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pipeline.input.scanning.syntax import CR, LF, SPACE, TAB, Syntax, TextBlock
from transforms.columns import arrays
from transforms.columns.arrays import Ints, Mask

_BLANKS, _UNIT_SEPARATOR = b" \t", b"\x1f"
_ARROW_BLOCK_BYTES = 2**18


def syntax_of(delimiter: str, quote: str | None) -> Syntax:
    """Returns the syntax for the config's `delimiter` and `quote`."""
    quote_bytes = (quote or "").encode()
    if delimiter == "whitespace":
        return Syntax(_BLANKS, quote_bytes, lone_returns=True)
    if len(delimiter) > 1:
        return Syntax(_UNIT_SEPARATOR, quote_bytes, lone_returns=True, sequence=delimiter.encode())
    return Syntax(delimiter.encode(), quote_bytes, lone_returns=True)


def separator_pattern(syntax: Syntax) -> str:
    """Returns a regular expression for one delimiter."""
    if syntax.sequence:
        return f"(?:{re.escape(syntax.sequence.decode())})"
    return f"[{re.escape(syntax.delimiters.decode())}]"


def blank(records: pa.StringArray, syntax: Syntax) -> Mask:
    """Tells which records are empty lines or bare separators."""
    cell = rf"\s*({re.escape(syntax.quote.decode() * 2)})?\s*"
    pattern = rf"^(\s*|({cell}{separator_pattern(syntax)})+{cell})$"
    codes = np.frombuffer(records.buffers()[2] or b" ", np.uint8)
    firsts = codes.take(arrays.offsets_of(records)[:-1], mode="clip")
    # Most records start with a letter or digit, and need no closer look.
    marks = (syntax.sequence or syntax.delimiters) + syntax.quote
    found = (arrays.lengths_of(records) == 0) | np.isin(firsts, [*b" \t\n\f\r", *marks])
    found[found] = arrays.mask(pc.match_substring_regex(records.filter(found), pattern))
    return found


def runaway_quotes(stretch: TextBlock) -> Ints:
    """Returns the closing quotes that have text right after them.

    In a cell of several lines, such a quote more likely opens a later cell, and the one that it
    seems to close was never meant to open any.
    """
    if not stretch.has_quotes:
        return np.empty(0, np.int64)
    starts, stops = stretch.quote_runs
    closing = stretch.quoted(starts) & ~stretch.quoted(stops)
    stray = closing & ~stretch.is_boundary(stretch.after_spaces(stops))
    opened = starts[~stretch.quoted(starts) & stretch.quoted(stops)]
    opened = opened[np.searchsorted(opened, starts[stray]) - 1]
    line_of = stretch.line_ends.searchsorted
    return opened[line_of(opened, side="right") != line_of(starts[stray], side="right")]


class Grid:
    """The records of a stretch, in the plain dialect that Arrow reads."""

    def __init__(self, stretch: TextBlock) -> None:
        self._stretch = _plain(stretch)
        self._delimiter = self._stretch.syntax.delimiters

    def widths(self) -> Ints:
        """Returns how many cells each record has."""
        offsets, separators = self._layout()
        return np.diff(np.searchsorted(separators, offsets)) + 1

    def table(self, width: int, rows: int, least: int | None = None) -> tuple[pa.Table, Mask]:
        """Returns the cells of the records that have `width` of them, and which records those are.

        Empty cells past the width are a trailing separator, and do not count.

        Args:
            least: A record with at least this many cells is filled up with empty ones.
        """
        try:
            table = self._parse(self._stretch.data, width)
            if len(table) == rows:
                return table, np.ones(rows, bool)
        except pa.ArrowInvalid:
            pass
        offsets, separators = self._layout()
        stops, widths = offsets[1:].copy(), self.widths()
        wide = widths > width
        stops[wide] = separators[np.searchsorted(separators, offsets[:-1][wide]) + width - 1]
        bounds = np.append(np.column_stack([offsets[:-1], stops]), offsets[-1])
        pieces = arrays.cut(self._stretch.data, bounds).view(pa.string())
        fits = (widths >= (width if least is None else least)) & blank(
            pieces[1::2], self._stretch.syntax
        )
        bodies = pc.utf8_rtrim(pieces[::2].filter(fits), "\r\n")
        padding = pc.binary_repeat(self._delimiter.decode(), np.maximum(width - widths[fits], 0))
        data = arrays.joined(pc.binary_join_element_wise(bodies, padding, "\n", ""))
        return self._parse(data, width), fits

    def _layout(self) -> tuple[Ints, Ints]:
        """Returns the offsets of the records, and those of the delimiters outside quotes."""
        stretch = self._stretch
        separators = np.flatnonzero(stretch.codes == self._delimiter[0])
        return stretch.record_offsets(), separators[~stretch.quoted(separators)]

    def _parse(self, data: bytes | pa.Buffer, width: int) -> pa.Table:
        types = {str(position): pa.string() for position in range(width)}
        if not len(data):
            return pa.schema(types).empty_table()
        has_quotes = self._stretch.has_quotes
        longest_line = int(np.diff(self._stretch.line_ends, prepend=0).max(initial=0)) + width
        # A record must fit into one of Arrow's blocks, which are fastest if they stay in the cache.
        block_size = len(data) + 1 if has_quotes else max(_ARROW_BLOCK_BYTES, 1024 * longest_line)
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=types, use_threads=False, block_size=min(block_size, len(data) + 1)
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter.decode(),
                quote_char=has_quotes and self._stretch.syntax.quote.decode(),
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False),
        ).combine_chunks()


def _plain(stretch: TextBlock) -> TextBlock:
    """Rewrites what Arrow has no option for. The records stay as many, and the last gets an end."""
    if stretch.data and stretch.data[-1] not in (LF, CR):
        stretch = TextBlock(stretch.data + b"\n", stretch.syntax)
    stretch = _without_byte_order_marks(stretch)
    if stretch.syntax.delimiters == _BLANKS:
        return _single_tabs(stretch)
    if stretch.syntax.sequence:
        stretch = _single_characters(stretch)
    return _without_spaces_before_quotes(stretch) if stretch.has_quotes else stretch


def _without_byte_order_marks(stretch: TextBlock) -> TextBlock:
    """Joined files have one before a record. Arrow alone would drop just that of the first."""
    mark = codecs.BOM_UTF8
    if mark[0] not in stretch.data or mark not in stretch.data:
        return stretch
    # One before a line feed stays, or an empty line after a carriage return would vanish.
    marks = [found.start() for found in re.finditer(mark + b"(?!\n)", stretch.data)]
    marked = np.intersect1d(np.array(marks, np.int64), stretch.record_offsets())
    positions = arrays.spans(marked, np.full(len(marked), len(mark)))
    codes = np.frombuffer(stretch.data, np.uint8)
    return TextBlock(np.delete(codes, positions).tobytes(), stretch.syntax)


def _single_tabs(stretch: TextBlock) -> TextBlock:
    blanks = np.flatnonzero((stretch.codes == SPACE) | (stretch.codes == TAB))
    blanks = blanks[~stretch.quoted(blanks)]
    codes = stretch.codes.copy()
    codes[blanks] = TAB
    # The blank before a line feed stays, or an empty line after a carriage return would vanish.
    spare = stretch.is_boundary(blanks - 1) & (codes[blanks + 1] != LF)
    data = np.delete(codes, blanks[spare]).tobytes()
    return TextBlock(data, Syntax(b"\t", stretch.syntax.quote, lone_returns=True))


def _single_characters(stretch: TextBlock) -> TextBlock:
    """Shortens each delimiter of several characters to one. Those in quotes stay as they are."""
    syntax, codes = stretch.syntax, np.frombuffer(stretch.data, np.uint8).copy()
    marked = np.flatnonzero(stretch.codes != codes)
    delimiters = marked[~stretch.quoted(marked)].reshape(-1, len(syntax.sequence))
    codes[delimiters[:, 0]] = syntax.delimiters[0]
    data = np.delete(codes, delimiters[:, 1:].reshape(-1)).tobytes()
    return TextBlock(data, Syntax(syntax.delimiters, syntax.quote, lone_returns=True))


def _without_spaces_before_quotes(stretch: TextBlock) -> TextBlock:
    quotes = stretch.quote_runs[0]
    cells = stretch.before_spaces(quotes)
    if (cells == quotes).all():
        return stretch
    opening = stretch.is_boundary(cells - 1) & ~stretch.quoted(quotes)
    spaces = arrays.spans(cells[opening], (quotes - cells)[opening])
    return TextBlock(np.delete(stretch.codes, spaces).tobytes(), stretch.syntax)
