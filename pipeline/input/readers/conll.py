"""CoNLL: a word with its tags on each line, and an empty line after each sentence."""

import collections
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.input import Input
from pipeline.errors import DataError
from pipeline.input.readers.base import MAX_RECORD_BYTES, SAMPLE_BYTES, Block, Cells, rejects_of
from pipeline.input.readers.lines import LineReader
from pipeline.input.scanning.syntax import Syntax, TextBlock
from pipeline.input.sources import Source
from pipeline.runtime.scratch import Blob
from transforms.columns import arrays
from transforms.columns.arrays import Ints
from transforms.columns.spelling import Column

_UNIVERSAL = ("id", "words", "lemmas", "tags", "xpos", "feats", "head", "deprel", "deps", "misc")
"""The columns of CoNLL-U, whose `tags` are the universal parts of speech."""

_BLANK = r"^\s*$|^-DOCSTART-(\s|$)"
_COMMENT = r"^# +(\w[^\t]*=|new(doc|par)\b|id\s+\S+\s)"
_NO_WORD_IN_UNIVERSAL = r"^#|^\d+[-.]\d+\t"
"""Comments, and the lines of contractions and of empty nodes."""

_UP_TO_LAST_BLANK_LINE = re.compile(rb"(?s).*(?:\n[ \t]*\r?\n|\r[ \t]*\r(?!\n))")


@dataclass(frozen=True)
class Conll(LineReader):
    """A sentence is a row. Its first column is the list `words`, and its last the list `tags`."""

    suffixes = (".conll", ".conllu", ".iob", ".iob2", ".bio")
    label = "tags"
    has_sequences = True
    notes = tuple(name for name in _UNIVERSAL if name not in ("words", "tags"))

    @property
    def syntax(self) -> Syntax:
        return Syntax(lone_returns=True)

    def seekable(self, source: Source) -> bool:
        return False

    def sniff(self, source: Source, named: Sequence[str]) -> Input:
        first_line, data = next(self.stream(source, SAMPLE_BYTES), (1, b""))
        texts, _, _ = self._word_lines(source, first_line, data)
        has_tabs = arrays.mask(pc.match_substring(texts, "\t")).sum() * 2 > len(texts)
        delimiter = self.options.delimiter or ("\t" if has_tabs else "whitespace")
        cells = _cells_of(texts, delimiter)
        widths = collections.Counter(pc.list_value_length(cells).to_pylist())
        width = widths.most_common(1)[0][0] if widths else 2
        is_numbered = width > 2 and _are_numbered(cells)
        names = ("words", *(f"c{position}" for position in range(1, width - 1)), "tags")[:width]
        if is_numbered and width == len(_UNIVERSAL):
            names = _UNIVERSAL
        elif is_numbered and not self.options.names:
            raise DataError(
                f"{source.path} numbers its words, so its columns are not in the usual order. Name"
                f" all {width} under `input.names`, with `words` and `tags` among them."
            )
        return self.options.changed(delimiter=delimiter, names=self.options.names or names)

    def implied(self, names: Sequence[str]) -> dict[str, Column]:
        texts = [name for name in names if name in ("words", *self.notes)]
        return dict.fromkeys(texts, Column(type="string", shape=(None,)))

    def blocks(self, source: Source, size: int, put: Callable[[bytes], Blob]) -> Iterator[Block]:
        line, rest = 1, b""
        for _, data in self.stream(source, size):
            rest += data
            if sentences := _UP_TO_LAST_BLANK_LINE.match(rest):
                yield Block(source, line, put(sentences[0]))
                line += len(TextBlock(sentences[0], self.syntax).line_ends)
                rest = rest[sentences.end() :]
            elif len(rest) > MAX_RECORD_BYTES:
                raise DataError(
                    f"{source.path}, line {line}: no empty line ends the sentence within the limit"
                    f" of {MAX_RECORD_BYTES // 2**20} MiB."
                )
        if rest:
            yield Block(source, line, put(rest))

    def read(self, block: Block) -> Iterator[Cells]:
        names = self.options.names or ()
        texts, lines, bounds = self._word_lines(block.source, block.first_line, block.blob.read())
        cells = _cells_of(texts, self.options.delimiter or "whitespace")
        is_odd = pc.list_value_length(cells).to_numpy() != len(names)
        fits, lengths = arrays.sums_in_runs(is_odd, bounds) == 0, np.diff(bounds)
        sentences, first_lines = (
            pc.binary_join(arrays.listed(texts, bounds), "\n"),
            lines[bounds[:-1]],
        )
        reason = f"has a line that does not have {len(names)} cells"
        rejects = rejects_of(first_lines[~fits], reason, sentences.filter(~fits))
        flat, bounds = (
            cells.filter(np.repeat(fits, lengths)).flatten(),
            arrays.bounds_of(lengths[fits]),
        )
        positions = self.match(block.source, names)
        lists = {
            name: arrays.listed(flat[at :: len(names)], bounds) for name, at in positions.items()
        }
        yield Cells(
            block.source, pa.table(lists), first_lines[fits], sentences.filter(fits), rejects
        )

    def _word_lines(
        self, source: Source, first_line: int, data: bytes
    ) -> tuple[pa.StringArray, Ints, Ints]:
        """Returns the lines that hold a word, their numbers, and the bounds between sentences."""
        texts, lines = self.records(source, TextBlock(data, self.syntax), first_line)
        texts = pc.ascii_rtrim(texts, " \t\r\n")
        is_blank = arrays.mask(pc.match_substring_regex(texts, _BLANK))
        no_word = _NO_WORD_IN_UNIVERSAL if self.options.names == _UNIVERSAL else _COMMENT
        is_word = ~is_blank & ~arrays.mask(pc.match_substring_regex(texts, no_word))
        if names := self.options.names:  # The word `#` has as many cells as any other.
            widths = pc.list_value_length(_cells_of(texts, self.options.delimiter or "whitespace"))
            is_word &= ~arrays.mask(pc.starts_with(texts, "# ")) | (widths.to_numpy() == len(names))
        is_word &= lines > self.options.skip_rows
        return texts.filter(is_word), lines[is_word], arrays.runs(np.cumsum(is_blank)[is_word])


def _cells_of(texts: pa.StringArray, delimiter: str) -> pa.ListArray:
    if delimiter == "whitespace":
        return pc.ascii_split_whitespace(pc.ascii_ltrim_whitespace(texts))
    return pc.split_pattern(texts, delimiter)


def _are_numbered(cells: pa.ListArray) -> bool:
    """Whether nearly all lines start with a number."""
    firsts = arrays.first_items(cells)
    return bool(arrays.mask(pc.match_substring_regex(firsts, r"^[\d.-]+$|^#")).mean() > 0.9)
