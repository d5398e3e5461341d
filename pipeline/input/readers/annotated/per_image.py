"""The formats that have an annotation file for each image."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.input.images import Unusable
from pipeline.input.readers.annotated.base import IMAGES_IN_A_BLOCK, BoxReader, ImageRow, text_of
from pipeline.input.readers.base import REJECTS, Block, Cells
from pipeline.input.sources import RowFiles, Source
from pipeline.runtime.scratch import Blob
from pipeline.runtime.storage import contents

LIST_SUFFIX = ".txt"


@dataclass(frozen=True)
class PerImageReader(BoxReader):
    """A source is a list with an image on each line, or else files that are each one row."""

    def entry_path(self, listing: Source, entry: str) -> str:
        """Returns the file that a line of a list stands for."""
        raise NotImplementedError

    def annotation_paths(self, path: str) -> list[str]:
        """Returns the paths at which a row's annotation is looked for, given the row's file."""
        raise NotImplementedError

    def row_of(self, line: int, path: str, annotation: Source | None) -> ImageRow:
        """Reads one row, or raises `Unusable`."""
        raise NotImplementedError

    def arrange(self, files: Sequence[Source]) -> list[Source]:
        sources: list[Source] = []
        for (_, are_lists), run in itertools.groupby(
            files, lambda file: (file.split, file.suffix == LIST_SUFFIX)
        ):
            members = list(run)
            sources += members if are_lists else [RowFiles.of(members)]
        return sources

    def parts(self, source: Source, size: int) -> Iterator[Source]:
        if not isinstance(source, RowFiles):
            yield source
            return
        for start in range(0, len(source.files), IMAGES_IN_A_BLOCK):
            yield RowFiles.of(source.files[start : start + IMAGES_IN_A_BLOCK])

    def blocks(self, source: Source, size: int, put: Callable[[bytes], Blob]) -> Iterator[Block]:
        if isinstance(source, RowFiles):
            yield from map(Block, self.parts(source, size))
            return
        entries = entries_of(source)
        for start in range(0, len(entries), IMAGES_IN_A_BLOCK):
            yield Block(source, detail=entries[start : start + IMAGES_IN_A_BLOCK])

    def read(self, block: Block) -> Iterator[Cells]:
        source, rows, rejects = block.source, [], []
        if block.detail:
            paths = [(line, self.entry_path(source, entry)) for line, entry in block.detail]
        else:
            paths = list(enumerate((file.path for file in source.files), 1))
        listed = {file.path: file for file in source.files}
        candidates = {path: self.annotation_paths(path) for _, path in paths}
        linked = contents.states_of({*itertools.chain(*candidates.values())} - listed.keys())
        for line, path in paths:
            states = (
                listed.get(candidate) or linked.get(candidate) for candidate in candidates[path]
            )
            state = next(filter(None, states), None)
            try:
                rows.append(self.row_of(line, path, Source(**state.state) if state else None))
            except Unusable as reason:
                rejects.append({"line": line, "reason": str(reason), "text": path})
        yield Cells(
            source,
            self.table_of(rows),
            np.array([row.line for row in rows], np.int64),
            pa.array([row.annotation.image for row in rows], pa.string()),
            pa.Table.from_pylist(rejects, REJECTS),
            linked_files=linked,
        )


def entries_of(listing: Source) -> list[tuple[int, str]]:
    """Returns the number and the text of each line of a list that is not blank."""
    lines = enumerate(map(str.strip, text_of(listing).splitlines()), 1)
    return [(number, line) for number, line in lines if line]
