"""Tells which input files an output has not seen. A file is known by its content, not its path."""

import collections
import dataclasses
import posixpath
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from pipeline.errors import ConfigError, DataError
from pipeline.input import sources
from pipeline.input.sources import Source
from pipeline.messages.findings import Finding
from pipeline.output import input_files
from pipeline.output.input_files import InputFile
from pipeline.runtime import storage
from pipeline.runtime.storage import contents
from pipeline.runtime.storage.base import FileState

_HEAD_BYTES = 2**20


@dataclass(frozen=True)
class Rules:
    """What a file's place adds to its content.

    Attributes:
        file_is_row: Whether a file is one row, whose label is its folder's name.
        cells_name_files: Whether cells hold paths, which start at their own file's folder.
        copies_are_rows: Whether a copy is new, as long as its original is in the input too.
        drops_repeated_rows: Whether `dedupe` keeps a row from being appended twice.
        header_lines: How many lines a file without rows may have.
    """

    file_is_row: bool = False
    cells_name_files: bool = False
    copies_are_rows: bool = False
    drops_repeated_rows: bool = False
    header_lines: int = 1


@dataclass
class Comparison:
    """The input's files, compared with those that an output has seen.

    Attributes:
        passed_over: The files that are known under another path, each with that path.
        findings: One for each new file that may be a copy after all.
        entries: The output's list, with the present files and their present states.
    """

    new: list[Source] = field(default_factory=list)
    passed_over: list[tuple[str, str]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    entries: list[InputFile] = field(default_factory=list)

    @property
    def notes(self) -> list[str]:
        """A sentence on the files that were passed over, if there are any."""
        if not self.passed_over:
            return []
        (path, original), *others = self.passed_over
        more = f" So were {len(others):,} more files that it has seen." if others else ""
        return [f"{path} was passed over, since the output has its rows from {original}.{more}"]


def compare(
    listed: Sequence[Source], seen: Sequence[InputFile], rules: Rules, output: str
) -> Comparison:
    """Reads the files that are new or touched. Raises if one that was seen has other rows now."""
    listed = contents.with_checksums(listed, seen, download=True)
    known = _Known(_with_learnt_checksums(seen, listed), rules, {file.path for file in listed})
    unsettled = [file for file in listed if not known.is_in_place(file, output)]
    # The files of several columns are rows only together, and one of them may well repeat.
    has_columns = any(file.column for file in unsettled)
    found = Comparison()
    for source in sources.aligned(unsettled) if has_columns else unsettled:
        originals = [known.original_of(file, output) for file in source.files]
        if all(originals):
            pairs = zip(source.files, originals, strict=True)
            found.passed_over += [
                (file.path, original.path) for file, original in pairs if original
            ]
        else:
            for file in source.files:
                known.refuse_if_changed(file, output)
                found.findings += known.doubts_about(file)
            found.new += source.files
        known.add(input_files.entries([source]))
    known.add(input_files.entries(listed))
    found.entries = known.entries
    return found


class _Known:
    """The files whose rows the output has, or is about to get."""

    def __init__(self, seen: Sequence[InputFile], rules: Rules, listed_paths: set[str]) -> None:
        self._rules, self._listed_paths = rules, listed_paths
        self._by_path: dict[str, InputFile] = {}
        self._by_content: dict[Hashable, dict[str, InputFile]] = collections.defaultdict(dict)
        self._unread: dict[Hashable, list[InputFile]] = collections.defaultdict(list)
        self._entries: dict[Hashable, InputFile] = {}
        self.add(seen)
        read = [file for file in seen if not file.is_side_table]
        self._gone_plain_paths = {
            file.plain_path for file in read if file.checksum and file.path not in listed_paths
        }
        for file in (file for file in seen if not (file.checksum or file.is_side_table)):
            self._unread[file.size].append(file)
            self._unread[file.plain_path].append(file)

    @property
    def entries(self) -> list[InputFile]:
        """One entry for each path and content."""
        return list(self._entries.values())

    def add(self, files: Sequence[InputFile]) -> None:
        """Takes in files, or the later states of known ones."""
        for file in files:
            self._entries[file.path, file.identity, file.is_side_table] = file
            if not file.is_side_table:
                self._by_path[file.path] = file
                for key in self._keys(file):
                    self._by_content[key][file.path] = file

    def is_in_place(self, file: Source, output: str) -> bool:
        """Whether a file has been seen under its own path, with the same content."""
        before = self._by_path.get(file.path)
        if before:
            _check_split(file, before, output)
        return bool(before and before.has_content_of(file))

    def original_of(self, file: Source, output: str) -> InputFile | None:
        """Returns the known file of which this one is a copy, or which it was before a move."""
        equals = self._equals(file)
        if self._rules.copies_are_rows:  # Only a file that has moved away can be the original.
            equals = [one for one in equals if one.path not in self._listed_paths]
        for original in equals:
            if self._rules.cells_name_files and _folder(original) != _folder(file):
                continue
            _check_split(file, original, output)
            return original
        return None

    def refuse_if_changed(self, file: Source, output: str) -> None:
        """Raises for a file that would be read although its path is known."""
        if file.path in self._by_path or file.plain_path in self._gone_plain_paths:
            raise DataError(
                f"{file.path} has changed since {output} took its rows, and `--append` cannot"
                " replace those. Put new rows in a new file, or build into another `--output`."
            )

    def doubts_about(self, file: Source) -> list[Finding]:
        """Returns a finding if a file that counts as new may have been read before."""
        if self._rules.cells_name_files and not self._rules.copies_are_rows:
            for original in self._equals(file):
                cause = "has the content of {}, but its cells name the files of another folder"
                return [_possible_copy(file, cause.format(original.path))]
        if start := self._start_of(file):
            cause = (
                f"{file.path} starts with all the rows of {start.path}, which would be appended"
                " again. Put the new rows in a file of their own."
            )
            return [Finding("copied_file", cause)]
        for key in file.size, file.content_size, file.plain_path:
            for earlier in self._unread.get(key, ()):
                if self._place(earlier) == self._place(file):
                    cause = (
                        f"may be {earlier.path}, which is gone and has no checksum in the output"
                    )
                    return [_possible_copy(file, cause)]
        return []

    def _equals(self, file: Source) -> list[InputFile]:
        return [one for key in self._keys(file) for one in self._by_content.get(key, {}).values()]

    def _start_of(self, file: Source) -> InputFile | None:
        """Returns a known file that this one has grown from, under whatever name."""
        rules, size = self._rules, file.content_size
        if rules.copies_are_rows or rules.drops_repeated_rows:
            return None
        sizes = {known.content_size for known in self._by_path.values()}
        shorter = sorted(known_size for known_size in sizes if known_size < size)
        for checksum in reversed(contents.checksums_of_starts(file, shorter)):
            for original in self._by_content.get((checksum, self._place(file)), {}).values():
                with contents.opened(file) as content:
                    head = content.read(min(original.content_size, _HEAD_BYTES))
                is_only_header = len(head.strip().splitlines()) <= rules.header_lines
                if len(head) == _HEAD_BYTES or not is_only_header:
                    return original
        return None

    def _keys(self, file: Source | InputFile) -> list[Hashable]:
        return [(tag, self._place(file)) for tag in (file.checksum, file.etag) if tag]

    def _place(self, file: Source | InputFile) -> Hashable:
        """Returns the values that a file's folders give its rows."""
        if self._rules.file_is_row:
            return posixpath.basename(_folder(file))
        return frozenset(file.partitions.items())


def _with_learnt_checksums(seen: Sequence[InputFile], listed: Sequence[Source]) -> list[InputFile]:
    """A plain build takes no checksums on an object store. This reads those that matter now."""
    by_path, earlier = {file.path: file for file in listed}, {file.path: file for file in seen}
    others = [
        file
        for file in listed
        if not (file.path in earlier and earlier[file.path].has_content_of(file))
    ]
    likenesses = {key for one in others for key in (one.size, one.content_size, one.plain_path)}

    def learnt(file: InputFile) -> InputFile:
        now: FileState | None = by_path.get(file.path)
        if now and now.checksum and file.has_content_of(now):
            return dataclasses.replace(file, checksum=now.checksum)
        if likenesses.isdisjoint([file.size, file.plain_path]):
            return file
        now = now or storage.stat(file.path)
        is_readable = now and contents.is_unchanged(file, now)
        return dataclasses.replace(file, checksum=contents.checksum(file)) if is_readable else file

    return [file if file.checksum else learnt(file) for file in seen]


def _check_split(file: Source, original: InputFile, output: str) -> None:
    if original.split != file.split:
        raise ConfigError(
            f"{output} has the rows of {file.path} in {original.split}, and not in {file.split}."
        )


def _possible_copy(file: Source, cause: str) -> Finding:
    return Finding(
        "copied_file",
        f"{file.path} {cause}. If its rows are in the output already, leave it out of the input.",
    )


def _folder(file: FileState) -> str:
    return posixpath.dirname(file.path)
