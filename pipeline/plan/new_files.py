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
    """The settings that decide whether a file with known content still counts as new.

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
        passed_over: For each file that is known under another path, its path and that other path.
        findings: A finding for each new file that may be a copy after all.
        entries: The output's list of input files, updated with the files as they are now.
    """

    new: list[Source] = field(default_factory=list)
    passed_over: list[tuple[str, str]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    entries: list[InputFile] = field(default_factory=list)

    @property
    def notes(self) -> list[Finding]:
        """A sentence on the files that were passed over, if there are any."""
        if not self.passed_over:
            return []
        (path, original), *further_files = self.passed_over
        more = (
            f" So were {len(further_files):,} more files that it has seen." if further_files else ""
        )
        message = f"{path} was passed over, since the output has its rows from {original}.{more}"
        return [Finding("known_file", message, counts={"files": len(self.passed_over)})]


def compare(
    listed: Sequence[Source], seen: Sequence[InputFile], rules: Rules, output: str
) -> Comparison:
    """Compares the listed files with the files that the output has seen.

    Only new or touched files are read. Raises a DataError if a seen file has other rows now.
    """
    listed = contents.with_checksums(listed, seen, download=True)
    known = _KnownFiles(_with_learnt_checksums(seen, listed), rules, {file.path for file in listed})
    candidates = [file for file in listed if not known.is_in_place(file, output)]
    # With a file for each column, the files make rows only together, and a single file may repeat.
    has_columns = any(file.column for file in candidates)
    comparison = Comparison()
    for source in sources.aligned(candidates) if has_columns else candidates:
        originals = [known.original_of(file, output) for file in source.files]
        if all(originals):
            pairs = zip(source.files, originals, strict=True)
            comparison.passed_over += [
                (file.path, original.path) for file, original in pairs if original
            ]
        else:
            for file in source.files:
                known.refuse_if_changed(file, output)
                comparison.findings += known.doubts_about(file)
            comparison.new += source.files
        known.add(input_files.entries([source]))
    known.add(input_files.entries(listed))
    comparison.entries = known.entries
    return comparison


class _KnownFiles:
    """The files whose rows the output has, or is about to get."""

    def __init__(self, seen: Sequence[InputFile], rules: Rules, listed_paths: set[str]) -> None:
        self._rules, self._listed_paths = rules, listed_paths
        self._by_path: dict[str, InputFile] = {}
        self._by_content: dict[Hashable, dict[str, InputFile]] = collections.defaultdict(dict)
        self._without_checksum: dict[Hashable, list[InputFile]] = collections.defaultdict(list)
        self._entries: dict[Hashable, InputFile] = {}
        self.add(seen)
        main_files = [file for file in seen if not file.is_side_table]
        self._gone_plain_paths = {
            file.plain_path
            for file in main_files
            if file.checksum and file.path not in listed_paths
        }
        for file in (file for file in seen if not (file.checksum or file.is_side_table)):
            self._without_checksum[file.size].append(file)
            self._without_checksum[file.plain_path].append(file)

    @property
    def entries(self) -> list[InputFile]:
        """One entry for each path and content."""
        return list(self._entries.values())

    def add(self, files: Sequence[InputFile]) -> None:
        """Records new files, or the later states of known files."""
        for file in files:
            self._entries[file.path, file.identity, file.is_side_table] = file
            if not file.is_side_table:
                self._by_path[file.path] = file
                for key in self._keys(file):
                    self._by_content[key][file.path] = file

    def is_in_place(self, file: Source, output: str) -> bool:
        """Whether a file has been seen under its own path, with the same content."""
        earlier = self._by_path.get(file.path)
        if earlier:
            _check_split(file, earlier, output)
        return bool(earlier and earlier.has_content_of(file))

    def original_of(self, file: Source, output: str) -> InputFile | None:
        """Returns the known file that `file` was copied or moved from, if there is one."""
        matches = self._same_content(file)
        if self._rules.copies_are_rows:  # Only a file that has moved away can be the original.
            matches = [match for match in matches if match.path not in self._listed_paths]
        for original in matches:
            if self._rules.cells_name_files and _folder(original) != _folder(file):
                continue
            _check_split(file, original, output)
            return original
        return None

    def refuse_if_changed(self, file: Source, output: str) -> None:
        """Raises a DataError if a file that counts as new has the path of a known file."""
        if file.path in self._by_path or file.plain_path in self._gone_plain_paths:
            raise DataError(
                f"{file.path} has changed since {output} took its rows, and `--append` cannot"
                " replace those. Put new rows in a new file, or build into another `--output`."
            )

    def doubts_about(self, file: Source) -> list[Finding]:
        """Returns a finding if a file that counts as new may have been read before."""
        if self._rules.cells_name_files and not self._rules.copies_are_rows:
            for original in self._same_content(file):
                cause = "has the content of {}, but its cells name the files of another folder"
                return [_possible_copy(file, cause.format(original.path))]
        if prefix := self._grown_from(file):
            cause = (
                f"{file.path} starts with all the rows of {prefix.path}, which would be appended"
                " again. Put the new rows in a file of their own."
            )
            return [Finding("copied_file", cause)]
        for key in file.size, file.content_size, file.plain_path:
            for earlier in self._without_checksum.get(key, ()):
                if self._folder_values(earlier) == self._folder_values(file):
                    cause = (
                        f"may be {earlier.path}, which is gone and has no checksum in the output"
                    )
                    return [_possible_copy(file, cause)]
        return []

    def _same_content(self, file: Source) -> list[InputFile]:
        return [
            match for key in self._keys(file) for match in self._by_content.get(key, {}).values()
        ]

    def _grown_from(self, file: Source) -> InputFile | None:
        """Returns a known file, under any name, whose whole content is the start of `file`."""
        rules, size = self._rules, file.content_size
        if rules.copies_are_rows or rules.drops_repeated_rows:
            return None
        sizes = {known.content_size for known in self._by_path.values()}
        shorter = sorted(known_size for known_size in sizes if known_size < size)
        for checksum in reversed(contents.checksums_of_starts(file, shorter)):
            for original in self._by_content.get(
                (checksum, self._folder_values(file)), {}
            ).values():
                with contents.opened(file) as content:
                    head = content.read(min(original.content_size, _HEAD_BYTES))
                is_only_header = len(head.strip().splitlines()) <= rules.header_lines
                if len(head) == _HEAD_BYTES or not is_only_header:
                    return original
        return None

    def _keys(self, file: Source | InputFile) -> list[Hashable]:
        return [(tag, self._folder_values(file)) for tag in (file.checksum, file.etag) if tag]

    def _folder_values(self, file: Source | InputFile) -> Hashable:
        """Returns the values that a file's folders give its rows."""
        if self._rules.file_is_row:
            return posixpath.basename(_folder(file))
        return frozenset(file.partitions.items())


def _with_learnt_checksums(seen: Sequence[InputFile], listed: Sequence[Source]) -> list[InputFile]:
    """Returns the seen files, with the checksums that this comparison needs filled in.

    A plain build takes no checksums on an object store. A seen file is read now only if a new or
    changed file resembles it in size or path.
    """
    by_path, earlier = {file.path: file for file in listed}, {file.path: file for file in seen}
    new_or_changed = [
        file
        for file in listed
        if not (file.path in earlier and earlier[file.path].has_content_of(file))
    ]
    sizes_and_paths = {
        key for file in new_or_changed for key in (file.size, file.content_size, file.plain_path)
    }
    by_etag = {(file.size, file.etag): file for file in listed if file.etag and file.checksum}

    def learnt(file: InputFile) -> InputFile:
        moved = by_etag.get((file.size, file.etag))
        if moved and moved.compression == file.compression:
            return dataclasses.replace(file, checksum=moved.checksum)
        current: FileState | None = by_path.get(file.path)
        if current and current.checksum and file.has_content_of(current):
            return dataclasses.replace(file, checksum=current.checksum)
        if sizes_and_paths.isdisjoint([file.size, file.plain_path]):
            return file
        current = current or storage.stat(file.path)
        is_readable = current and contents.is_unchanged(file, current)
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
