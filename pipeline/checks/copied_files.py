"""Finds input files that repeat another one, such as `sales (1).csv` beside `sales.csv`."""

import collections
import itertools
import posixpath
from collections.abc import Iterator, Sequence

from pipeline.config.model import Config
from pipeline.input import readers
from pipeline.input.readers.base import SAMPLE_BYTES
from pipeline.input.sources import Source
from pipeline.messages import advice
from pipeline.messages.findings import Finding

MIN_ROWS = 10
"""Files with fewer rows can be equal by chance."""

_MAX_OPENED = 20


def in_input(config: Config, sources: Sequence[Source]) -> Iterator[Finding]:
    """Yields a finding for each of the largest files that the input has twice."""
    has_paths = any(column.column_type.is_file for column in config.columns.values())
    by_content = collections.defaultdict(list)
    for source in () if config.dedupe else sources:
        folder = posixpath.dirname(source.path) if has_paths else ""
        place = source.split, frozenset(source.partitions.items()), folder
        by_content[place, tuple(file.identity for file in source.files)].append(source)
    repeated = [files for files in by_content.values() if len(files) > 1]
    repeated.sort(key=lambda files: -files[0].size)
    for original, *copies in repeated[:_MAX_OPENED]:
        first_blocks = itertools.islice(
            readers.reader_for(config.input).cells(original, SAMPLE_BYTES), 2
        )
        if sum(cells.count for cells in first_blocks) >= MIN_ROWS:
            yield Finding(
                "copied_file",
                f"{copies[0].path} has the content of {original.path}, so each of its rows would"
                " count twice. Take one of them out of the input.",
                {"To keep each distinct row once": advice.setting("dedupe", True)},
                counts={"copies": len(copies)},
            )
