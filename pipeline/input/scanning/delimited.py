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
    first_bytes = codes.take(arrays.offsets_of(records)[:-1], mode="clip")
    # Most records start with a letter or digit, and need no closer look.
    marks = (syntax.sequence or syntax.delimiters) + syntax.quote
    is_blank = (arrays.lengths_of(records) == 0) | np.isin(first_bytes, [*b" \t\n\f\r", *marks])
    is_blank[is_blank] = arrays.mask(pc.match_substring_regex(records.filter(is_blank), pattern))
    return is_blank


def runaway_quotes(block: TextBlock) -> Ints:
    """Returns the positions of the opening quotes that seem to run into a later row.

    Such a quote is closed on a later line, by a quote with text right after it. That second quote
    more likely opens a cell of its own, and the first was never meant to open one.
    """
    if not block.has_quotes:
        return np.empty(0, np.int64)
    starts, stops = block.quote_runs
    closing = block.quoted(starts) & ~block.quoted(stops)
    stray = closing & ~block.is_boundary(block.after_spaces(stops))
    opened = starts[~block.quoted(starts) & block.quoted(stops)]
    opened = opened[np.searchsorted(opened, starts[stray]) - 1]
    line_of = block.line_ends.searchsorted
    return opened[line_of(opened, side="right") != line_of(starts[stray], side="right")]


class Grid:
    """The records of a text block, rewritten in the plain dialect that Arrow reads."""

    def __init__(self, block: TextBlock) -> None:
        self._block = _plain(block)
        self._delimiter = self._block.syntax.delimiters

    def widths(self) -> Ints:
        """Returns how many cells each record has."""
        offsets, separators = self._layout()
        return np.diff(np.searchsorted(separators, offsets)) + 1

    def table(self, width: int, rows: int, least: int | None = None) -> tuple[pa.Table, Mask]:
        """Returns the cells of the records that have `width` cells, and a mask of those records.

        Empty cells past the width come from trailing separators, and do not count.

        Args:
            least: A record with at least this many cells is filled up with empty ones.
        """
        try:
            table = self._parse(self._block.data, width)
            if len(table) == rows:
                return table, np.ones(rows, bool)
        except pa.ArrowInvalid:
            pass
        offsets, separators = self._layout()
        stops, widths = offsets[1:].copy(), self.widths()
        wide = widths > width
        stops[wide] = separators[np.searchsorted(separators, offsets[:-1][wide]) + width - 1]
        bounds = np.append(np.column_stack([offsets[:-1], stops]), offsets[-1])
        pieces = arrays.cut(self._block.data, bounds).view(pa.string())
        has_enough_cells = widths >= (width if least is None else least)
        fits = has_enough_cells & blank(pieces[1::2], self._block.syntax)
        bodies = pc.utf8_rtrim(pieces[::2].filter(fits), "\r\n")
        padding = pc.binary_repeat(self._delimiter.decode(), np.maximum(width - widths[fits], 0))
        data = arrays.joined(pc.binary_join_element_wise(bodies, padding, "\n", ""))
        return self._parse(data, width), fits

    def _layout(self) -> tuple[Ints, Ints]:
        """Returns the offsets of the records, and those of the delimiters outside quotes."""
        block = self._block
        separators = np.flatnonzero(block.codes == self._delimiter[0])
        return block.record_offsets(), separators[~block.quoted(separators)]

    def _parse(self, data: bytes | pa.Buffer, width: int) -> pa.Table:
        types = {str(position): pa.string() for position in range(width)}
        if not len(data):
            return pa.schema(types).empty_table()
        has_quotes = self._block.has_quotes
        longest_line = int(np.diff(self._block.line_ends, prepend=0).max(initial=0)) + width
        # A record must fit into one of Arrow's blocks, which are fastest if they stay in the cache.
        block_size = len(data) + 1 if has_quotes else max(_ARROW_BLOCK_BYTES, 1024 * longest_line)
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=types, use_threads=False, block_size=min(block_size, len(data) + 1)
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter.decode(),
                quote_char=has_quotes and self._block.syntax.quote.decode(),
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False),
        ).combine_chunks()


def _plain(block: TextBlock) -> TextBlock:
    """Rewrites the syntax that Arrow has no option for.

    The number of records stays the same, and the last record gets a line break.
    """
    if block.data and block.data[-1] not in (LF, CR):
        block = TextBlock(block.data + b"\n", block.syntax)
    block = _without_byte_order_marks(block)
    if block.syntax.delimiters == _BLANKS:
        return _single_tabs(block)
    if block.syntax.sequence:
        block = _single_characters(block)
    return _without_spaces_before_quotes(block) if block.has_quotes else block


def _without_byte_order_marks(block: TextBlock) -> TextBlock:
    """Removes the byte order marks that concatenated files have at the start of records.

    Arrow itself would drop only the mark before the first record.
    """
    mark = codecs.BOM_UTF8
    if mark[0] not in block.data or mark not in block.data:
        return block
    # A mark before a line feed stays, or an empty line after a carriage return would vanish.
    marks = [match.start() for match in re.finditer(mark + b"(?!\n)", block.data)]
    marked = np.intersect1d(np.array(marks, np.int64), block.record_offsets())
    positions = arrays.spans(marked, np.full(len(marked), len(mark)))
    codes = np.frombuffer(block.data, np.uint8)
    return TextBlock(np.delete(codes, positions).tobytes(), block.syntax)


def _single_tabs(block: TextBlock) -> TextBlock:
    blanks = np.flatnonzero((block.codes == SPACE) | (block.codes == TAB))
    blanks = blanks[~block.quoted(blanks)]
    codes = block.codes.copy()
    codes[blanks] = TAB
    # The blank before a line feed stays, or an empty line after a carriage return would vanish.
    is_dropped = block.is_boundary(blanks - 1) & (codes[blanks + 1] != LF)
    data = np.delete(codes, blanks[is_dropped]).tobytes()
    return TextBlock(data, Syntax(b"\t", block.syntax.quote, lone_returns=True))


def _single_characters(block: TextBlock) -> TextBlock:
    """Shortens each delimiter of several characters to one character, except inside quotes."""
    syntax, codes = block.syntax, np.frombuffer(block.data, np.uint8).copy()
    marked = np.flatnonzero(block.codes != codes)
    delimiters = marked[~block.quoted(marked)].reshape(-1, len(syntax.sequence))
    codes[delimiters[:, 0]] = syntax.delimiters[0]
    data = np.delete(codes, delimiters[:, 1:].reshape(-1)).tobytes()
    return TextBlock(data, Syntax(syntax.delimiters, syntax.quote, lone_returns=True))


def _without_spaces_before_quotes(block: TextBlock) -> TextBlock:
    quotes = block.quote_runs[0]
    cells = block.before_spaces(quotes)
    if (cells == quotes).all():
        return block
    opening = block.is_boundary(cells - 1) & ~block.quoted(quotes)
    spaces = arrays.spans(cells[opening], (quotes - cells)[opening])
    return TextBlock(np.delete(block.codes, spaces).tobytes(), block.syntax)
