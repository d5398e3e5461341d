"""Plain text: a record for each line, or for each file. Only a line feed ends a line."""

import collections
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config.input import Input
from pipeline.errors import ConfigError, DataError
from pipeline.input.readers import folders
from pipeline.input.readers.base import MAX_RECORD_BYTES, SAMPLE_BYTES, Block, Cells, rejects_of
from pipeline.input.readers.lines import LineReader, without_line_ends
from pipeline.input.scanning.syntax import TextBlock
from pipeline.input.sources import Source
from pipeline.messages import advice
from transforms.columns import arrays
from transforms.columns.spelling import Column


@dataclass(frozen=True)
class Text(LineReader):
    """A line is the column `text`, or with a `delimiter` several columns. Quotes mean nothing."""

    is_prose = True

    def sniff(self, source: Source, named: Sequence[str]) -> Input:
        if self.options.header or self.options.delimiter == "whitespace":
            raise ConfigError(
                "input: `format: text` takes neither a header nor `delimiter: whitespace`. Set"
                f" {advice.setting('input', {'format': 'csv', 'quote': None})}."
            )
        if self.options.names:
            return self.options
        names: tuple[str, ...] = ("text",)
        if delimiter := self.options.delimiter:
            _, data = next(self.stream(source, SAMPLE_BYTES), (1, b""))
            counts = collections.Counter(
                line.count(delimiter.encode()) for line in data.split(b"\n") if line
            )
            width = counts.most_common(1)[0][0] + 1 if counts else 1
            names = tuple(f"c{position}" for position in range(width))
        return self.options.model_copy(update={"names": names})

    def implied(self, names: Sequence[str]) -> dict[str, Column]:
        return {} if self.options.delimiter else dict.fromkeys(names, Column(type="string"))

    def read(self, block: Block) -> Iterator[Cells]:
        text_block, names = (
            TextBlock(block.blob.read(), self.syntax),
            self.options.names or ("text",),
        )
        records, lines = self.records(block.source, text_block, block.first_line)
        is_one_line = block.first_line == 1 and not len(text_block.line_ends)
        if is_one_line and b"\r" in text_block.data.rstrip():
            raise DataError(
                f"{block.source.path} has carriage returns and no line feed, and only a line feed"
                " ends a line of text. Convert its line ends."
            )
        filled = arrays.mask(pc.match_substring_regex(records, r"\S"))
        wanted = filled & (lines > self.options.skip_rows)
        if not wanted.all():
            records, lines = records.filter(wanted), lines[wanted]
        texts = without_line_ends(records)
        if not self.options.delimiter:
            yield Cells(block.source, pa.table({names[0]: texts}), lines, records)
            return
        cells = pc.split_pattern(texts, self.options.delimiter)
        fits = pc.list_value_length(cells).to_numpy() == len(names)
        rejects = rejects_of(
            lines[~fits], f"does not have {len(names)} cells", records.filter(~fits)
        )
        flat = cells.filter(fits).flatten()
        table = pa.table({name: flat[index :: len(names)] for index, name in enumerate(names)})
        yield Cells(block.source, table, lines[fits], records.filter(fits), rejects)


@dataclass(frozen=True)
class TextFiles(folders.FolderReader):
    """A file is the column `text`, and the name of its folder is `label`."""

    is_prose = True

    def implied(self, names: Sequence[str]) -> dict[str, Column]:
        return dict.fromkeys(names, Column(type="string"))

    def content(self, file: Source) -> dict[str, str]:
        with file.open() as stream:
            data = stream.read(MAX_RECORD_BYTES + 1)
        if len(data) > MAX_RECORD_BYTES:
            raise DataError(f"{file.path} is over the limit of {MAX_RECORD_BYTES // 2**20} MiB.")
        try:
            return {"text": data.decode(self.options.encoding).removeprefix("\ufeff")}
        except UnicodeError:
            raise self.undecodable(file) from None
