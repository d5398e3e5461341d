"""Finds the input files and opens them."""

import collections
import contextlib
import dataclasses
import functools
import posixpath
import re
import urllib.parse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO, Self

from pipeline.config.input import Input
from pipeline.errors import ConfigError, DataError
from pipeline.rows.column_names import tidy
from pipeline.runtime import storage
from pipeline.runtime.storage import contents, table_formats
from pipeline.runtime.storage.base import FileState

_NO_PARTITION_VALUE = "__HIVE_DEFAULT_PARTITION__"
_ROBOFLOWS_FILES = "_annotations.coco.json", "_annotations.csv", "_darknet.labels"
"""Their names would otherwise hide them."""


@dataclass(frozen=True)
class Source(FileState):
    """One input file.

    Attributes:
        number: The file's position among all input files.
        split: The split that the config puts the file in, or "".
        column: The column that the file holds, if each column has a file of its own.
        partition_keys: The names of the partition columns, such as `region` for the folder
            `region=north`.
        was_read: Whether it is a file of the past that the base output has read too.
    """

    number: int = 0
    split: str = ""
    column: str = ""
    partition_keys: frozenset[str] = frozenset()
    was_read: bool = False

    @property
    def files(self) -> tuple["Source", ...]:
        """The files that are read for this source."""
        return (self,)

    @property
    def origin_files(self) -> tuple["Source", ...]:
        """The sources that a row's origin can name, by the number in its high bits."""
        return (self,)

    def place_of(self, line: int) -> tuple[str, int]:
        """Returns the path and the line at which a user finds a row."""
        return self.path, line

    @property
    def partitions(self) -> dict[str, str]:
        """The columns that its folders name, as `sales/region=north/a.csv` does."""
        pairs = _pairs_in(self.path) if self.partition_keys else {}
        return {name: value for name, value in pairs.items() if name in self.partition_keys}

    @property
    def is_packed(self) -> bool:
        """Whether the file is compressed or in an archive, and so is best read from its start."""
        return bool(self.compression) or storage.is_in_archive(self.path)

    @property
    def suffix(self) -> str:
        """The ending that tells the format: `.csv` of `a.csv.gz` and of `a.csv-00000-of-00002`."""
        return re.sub(r"-\d+-of-\d+$", "", posixpath.splitext(self.plain_path)[1].lower())

    @contextlib.contextmanager
    def unchanged(self) -> Iterator[None]:
        """Raises a DataError after the `with` block if a file has changed since it was listed.

        That error replaces any error that the block has raised.
        """
        try:
            yield
        finally:
            for listed in self.files:
                if not contents.is_unchanged(listed, storage.stat(listed.path)):
                    raise DataError(
                        f"{listed.path} has changed since the job listed it. Run again once the"
                        " input is complete."
                    )

    def open(self) -> contextlib.AbstractContextManager[BinaryIO]:
        """Opens the file's content, decompressed."""
        return contents.opened(self)


@dataclass(frozen=True)
class FileGroup(Source):
    """Files that are read as one source, such as the two sides of parallel text.

    The group has the path and the number of its first file.
    """

    members: tuple[Source, ...] = ()

    @classmethod
    def of(cls, files: Sequence[Source]) -> Self:
        """Groups some files."""
        first = {field.name: getattr(files[0], field.name) for field in dataclasses.fields(Source)}
        return cls(**first, members=tuple(files))

    @property
    def files(self) -> tuple[Source, ...]:
        return self.members


class RowFiles(FileGroup):
    """Files that each make one row, as the images of a folder do."""

    def place_of(self, line: int) -> tuple[str, int]:
        return self.members[line - 1].path, 1


class PackedFiles(FileGroup):
    """Neighbouring small files, whose rows are put into one block."""

    @property
    def origin_files(self) -> tuple[Source, ...]:
        return self.members


def find(options: Input, output: str | None = None) -> list[Source]:
    """Lists the input files in order, leaving out hidden files and the files under `output`."""
    sources: dict[str, Source] = {}
    roots = _roots(options)
    for split, column, pattern in options.patterns:
        files = _matching(pattern, output)
        if not files:
            raise ConfigError(f"No input file matches {pattern}.")
        for file in files:
            source = Source(**file.state, number=len(sources), split=split, column=column)
            first = sources.setdefault(file.path, source)
            if (first.split, first.column) != (split, column):
                places = f"{first.split} {first.column}".strip(), f"{split} {column}".strip()
                raise ConfigError(f"{file.path} is in both {' and '.join(places)}.")
    if not sources:
        raise ConfigError("There is no input. Give `--input`, or `input.files` in the config.")
    below_roots = (
        path.removeprefix(roots[source.split, source.column]) for path, source in sources.items()
    )
    keys = frozenset(name for path in below_roots if "=" in path for name in _pairs_in(path))
    return [
        dataclasses.replace(source, partition_keys=keys) if keys else source
        for source in sources.values()
    ]


def aligned(files: Sequence[Source]) -> list[Source]:
    """Pairs up the files of each split's columns, in the order of their names."""
    splits: dict[str, dict[str, list[Source]]] = collections.defaultdict(dict)
    for file in files:
        splits[file.split].setdefault(file.column, []).append(file)
    sources: list[Source] = []
    for columns in splits.values():
        if "" in columns or columns.keys() != next(iter(splits.values())).keys():
            raise ConfigError("input.files must map the same columns to files: {en: a, de: b}.")
        if len({len(column_files) for column_files in columns.values()}) > 1:
            raise ConfigError(f"The columns {', '.join(columns)} have unequal numbers of files.")
        for group in zip(*columns.values(), strict=True):
            size = sum(file.size for file in group)
            sources.append(dataclasses.replace(FileGroup.of(group), size=size))
    return sources


def with_checksums(
    sources: Sequence[Source], known: Sequence[FileState], *, download: bool
) -> list[Source]:
    """Returns sources whose files have checksums, as `contents.with_checksums` gives them."""
    files = [file for source in sources for file in source.files]
    by_path = {file.path: file for file in contents.with_checksums(files, known, download=download)}
    return [
        dataclasses.replace(source, members=tuple(by_path[file.path] for file in source.members))
        if isinstance(source, FileGroup)
        else by_path[source.path]
        for source in sources
    ]


def _matching(pattern: str, output: str | None) -> list[FileState]:
    if "://" in pattern and not storage.knows_scheme(pattern):
        raise ConfigError(
            f"Cannot read {pattern}. The input is files, on a disk or under gs:// or s3://. Export"
            " a database's table as Parquet or CSV."
        )
    is_wanted = functools.partial(_is_wanted, pattern, output)
    try:
        files = storage.match(pattern, is_wanted)
    except OSError as error:
        raise DataError(f"Cannot list {error.filename}: {error.strerror}.") from error
    table_formats.refuse([file.path for file in files if file.path != pattern])
    return [member for file in files for member in storage.members(file) if is_wanted(member.path)]


def _pairs_in(path: str) -> dict[str, str]:
    """Returns the names and values of a path's Hive partition folders.

    `sales/region=north/a.csv` gives `{"region": "north"}`.
    """
    folders = path.split("/")[:-1]
    pairs = (folder.split("=") for folder in folders if re.fullmatch("[^=]+=[^=]*", folder))
    unquote = urllib.parse.unquote
    return {
        tidy(unquote(name)): "" if value == _NO_PARTITION_VALUE else unquote(value)
        for name, value in pairs
    }


def _roots(options: Input) -> dict[tuple[str, str], str]:
    """Returns, by split and column, the folder that the patterns share before any wildcard."""
    fixed_parts = collections.defaultdict(list)
    for split, column, pattern in options.patterns:
        fixed = re.split(r"[*?]", pattern)[0]
        fixed_parts[split, column].append(fixed + "/" if fixed == pattern else fixed)
    return {
        key: posixpath.commonprefix(parts).rpartition("/")[0] for key, parts in fixed_parts.items()
    }


def _is_wanted(pattern: str, output: str | None, path: str) -> bool:
    """Whether a matched path is input.

    Hidden names such as `.DS_Store` and `_SUCCESS`, and files under `output`, count only if the
    pattern spells them out.
    """
    if output and f"{path}/".startswith(output + "/") and not pattern.startswith(output + "/"):
        return False
    matched = set(path.split("/")) - {*pattern.split("/"), *_ROBOFLOWS_FILES}
    return not any(name.startswith((".", "_", "~$")) for name in matched)
