import pyarrow as pa
import pyarrow.compute as pc

from pipeline.input.readers.base import Cells
from pipeline.input.readers.lines import LineReader
from pipeline.input.scanning.syntax import TextBlock


class FixedWidth(LineReader):
    """Lines of an id in four characters, and a text after it."""

    suffixes = (".fixed",)

    def read(self, block):
        stretch = TextBlock(block.blob.read(), self.syntax)
        records, lines = self.records(block.source, stretch, block.first_line)
        spans = {"id": (0, 4), "text": (4, None)}
        cells = {name: pc.utf8_slice_codeunits(records, *span) for name, span in spans.items()}
        yield Cells(block.source, pa.table(cells), lines, records)
