"""Reads the first rows of the input, which is all that the launcher ever reads."""

from collections.abc import Sequence

import pyarrow as pa

from pipeline.errors import DataError
from pipeline.formats.readers.base import SAMPLE_BYTES, Reader
from pipeline.formats.sources import Source
from pipeline.names import folded

_MAX_FILES, _MAX_ROWS = 20, 20_000


def read(reader: Reader, sources: Sequence[Source], named: Sequence[str]) -> pa.Table:
    """Returns cells from the first files. A column that the config names gets that spelling."""
    spellings = {folded(name): name for name in named}
    tables: list[pa.Table] = []
    for source in sources[:_MAX_FILES]:
        blocks = 1 + (source.size < SAMPLE_BYTES)  # A last line with no end is a block by itself.
        for cells in reader.cells(source, SAMPLE_BYTES):
            names = cells.table.column_names
            if len(set(map(folded, names))) == len(names):
                names = [spellings.setdefault(folded(name), name) for name in names]
            tables.append(cells.table.rename_columns(names))
            if cells.count:
                blocks -= 1
            if not blocks:
                break
        if sum(table.nbytes for table in tables) >= SAMPLE_BYTES / 2:
            break
    if not any(table.num_columns for table in tables):
        raise DataError(f"{sources[0].path} has no rows.")
    try:
        sample = pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid):
        sample = max(tables, key=len)  # The files' types differ, and parsing will reconcile them.
    return sample[: min(reader.options.limit or _MAX_ROWS, _MAX_ROWS)].combine_chunks()
