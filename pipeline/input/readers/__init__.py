"""Input formats."""

import re
from collections.abc import Iterable, Mapping, Sequence

from pipeline.config.boxes import BoxColumns
from pipeline.config.input import Input
from pipeline.errors import ConfigError
from pipeline.input.readers import (
    conll,
    csv,
    images,
    jsonl,
    libsvm,
    ndarrays,
    parallel_text,
    parquet,
    text,
    tfrecord,
    xlsx,
)
from pipeline.input.readers.annotated import coco, voc, yolo
from pipeline.input.readers.annotated.table import BoxTable
from pipeline.input.readers.base import Reader
from pipeline.input.sources import Source
from transforms.columns.spelling import Column
from transforms.options import suggest

FORMATS: dict[str, type[Reader]] = {
    "csv": csv.Csv,
    "xlsx": xlsx.Workbook,
    "jsonl": jsonl.JsonLines,
    "parquet": parquet.Parquet,
    "tfrecord": tfrecord.TfRecord,
    "text": text.Text,
    "text_files": text.TextFiles,
    "parallel_text": parallel_text.ParallelText,
    "conll": conll.Conll,
    "libsvm": libsvm.LibSvm,
    "arrays": ndarrays.Arrays,
    "images": images.Images,
    "voc": voc.Voc,
    "coco": coco.Coco,
    "yolo": yolo.Yolo,
}

_HEAD_BYTES = 1024

_EXPANSION = 8
"""How much larger than its file a compressed input is taken to be."""


def reader_for(
    options: Input,
    columns: Mapping[str, Column] | None = None,
    *,
    finds_more: bool = False,
    boxes: BoxColumns | None = None,
) -> Reader:
    """Returns the reader of `input.format`. It reads `columns`, or all columns if that is None.

    With `boxes`, the reader makes one row of all rows of an image.
    """
    name = options.format or "csv"
    if name not in FORMATS:
        raise ConfigError(f"input.format: unknown format {name!r}. {suggest(name, FORMATS)}")
    names = None if columns is None else tuple(columns)
    if boxes:
        return BoxTable(options, names, table=FORMATS[name](options), boxes=boxes)
    optional = frozenset(name for name, column in (columns or {}).items() if column.optional)
    return FORMATS[name](options, names, optional, finds_more and columns is not None)


def format_of(sources: Sequence[Source]) -> str:
    """Returns the format that the files' names imply, or else their first bytes, or else CSV."""
    if sources[0].column and sources[0].suffix != ".npy":
        return "parallel_text"
    by_suffix = {suffix: name for name, reader in FORMATS.items() for suffix in reader.suffixes}
    recognised = [source for source in sources if source.suffix in by_suffix]
    path_by_format = {by_suffix[source.suffix]: source.path for source in recognised}
    if len(path_by_format) > 1:
        raise ConfigError(
            f"The input mixes formats: {' and '.join(path_by_format.values())}. Narrow the pattern,"
            " or set `input.format`."
        )
    return next(iter(path_by_format), None) or _format_by_start(filled_first(sources)[0])


def arranged(
    configured: Input, files: Sequence[Source], boxes: BoxColumns | None = None
) -> tuple[Input, list[Source]]:
    """Returns the options with `format` filled in, and the files arranged into sources."""
    options = configured.changed(format=configured.format or format_of(files))
    if options.sheet and options.format != "xlsx":
        raise ConfigError(f"input.sheet: only a workbook has sheets, and this is {options.format}.")
    if options.rows_under and options.format != "jsonl":
        raise ConfigError(f"input.rows_under: that is for JSON, and this is {options.format}.")
    return options, reader_for(options, boxes=boxes).arrange(files)


def filled_first(sources: Iterable[Source]) -> list[Source]:
    """Puts empty files last, since the options are sniffed from the first file."""
    return sorted(sources, key=lambda source: not source.size)


def expanded_bytes(options: Input, sources: Sequence[Source]) -> int:
    """Estimates the size of the sources once they are decompressed."""
    is_compressed = reader_for(options).is_compressed
    return sum(
        source.size * (_EXPANSION if source.compression or is_compressed else 1)
        for source in sources
    )


def _format_by_start(source: Source) -> str:
    with source.open() as file:
        head = file.read(_HEAD_BYTES)
    starts = {name: reader.start for name, reader in FORMATS.items()}
    return next((name for name, start in starts.items() if start and re.match(start, head)), "csv")
