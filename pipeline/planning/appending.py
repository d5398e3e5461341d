"""Plans `--append`: the output's own config, applied to the files that it has not seen."""

import dataclasses
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pipeline.config.input import Input
from pipeline.config.model import OTHER_COLUMNS, Config
from pipeline.errors import ConfigError, DataError
from pipeline.formats import readers, sources
from pipeline.formats.sources import Source
from pipeline.names import folded
from pipeline.output import input_files, layout
from pipeline.output.input_files import SeenFile
from pipeline.output.manifest import Manifest
from pipeline.planning.inference import pretrained
from pipeline.planning.inference.earlier import Earlier
from pipeline.planning.inference.resolved import Resolved
from pipeline.planning.inference.sample import Sampler
from pipeline.planning.plan import Plan
from pipeline.runtime import storage

Seen = Mapping[str, SeenFile]

_NOT_COMPARED = {"input", "revision", OTHER_COLUMNS}
"""The files are new, a branch's name is not the commit that was recorded, and "*" is filled in."""


def resolve(given: Config, output: str, manifest: Manifest) -> Resolved:
    """Returns a config that fits nothing. It has no sources if there is nothing to add."""
    earlier = Earlier(output)
    stored = earlier.config
    _check_output(output, manifest)
    _check_config(given, stored, output)
    seen = input_files.seen_by(output)
    labels = tuple(map(earlier.with_classes, stored.labels))
    label = labels if stored.targets.is_list else next(iter(labels), None)
    resolved = Resolved(stored.changed(label=label, transform_from=output), [])
    pretrained.resolve(resolved, ())
    options = earlier.input(given.input).changed(files=given.input.files or stored.input.files)
    limited = stored.input.changed(limit=options.limit or stored.input.limit)
    check_appendable(Plan.of(resolved.config.changed(input=limited)), output)
    if new_files := _unseen(sources.find(options, output), seen, output):
        resolved.warnings += _warnings_of_copies(new_files, seen, output)
        _add_files(resolved, _as_before(options, stored.input, new_files, seen), new_files, seen)
        resolved.side_sources = list(_side_sources(stored, seen, output))
    return resolved


def check_appendable(plan: Plan, output: str) -> None:
    """Raises a ConfigError if new rows could not be added without changing the earlier ones."""
    if obstacle := plan.obstacle_to_appending:
        raise ConfigError(
            f"Cannot append to {output}: {obstacle}. Build it from all files, without `--append`."
        )


def config_after(added: Input, output: str) -> Config:
    """Returns the output's config, with patterns that match the added files too."""

    def joined(old: Any, new: Any) -> Any:
        if isinstance(old, dict) and isinstance(new, dict):
            return old | {key: joined(old.get(key, one), one) for key, one in new.items()}
        return tuple(dict.fromkeys([*old, *new]))

    stored = Earlier(output).config
    return stored.changed(input=stored.input.changed(files=joined(stored.input.files, added.files)))


def _check_output(output: str, manifest: Manifest) -> None:
    """Sizes alone are compared, since reading the whole output would cost more than the append."""
    if layout.INPUT_FILES not in manifest.files:
        raise ConfigError(
            f"{output} is from a release that kept no list of its input, so `--append` cannot tell"
            " which files are new. Build it again with `--overwrite` first."
        )
    present = storage.tree(output)
    for name, entry in manifest.all_files.items():
        is_read = name in (layout.CONFIG, layout.INPUT_FILES) or name.startswith(layout.ROW_HASHES)
        is_whole = name in present and present[name].size == entry.bytes
        if not is_whole or (is_read and storage.checksum(present[name].path) != entry.sha256):
            raise DataError(
                f"{storage.join(output, name)} is missing or changed. Give `--overwrite` to build"
                " the output again."
            )


def _check_config(given: Config, stored: Config, output: str) -> None:
    """What the given config leaves out is taken from the output. What it says must agree."""
    settings = given.model_dump(mode="json", exclude_unset=True)
    differing = list(_differences(settings, stored.model_dump(mode="json"), ""))
    if given.features and not given.infers_features:
        differing += [
            f".features.{name}" for name in stored.features or () if name not in given.features
        ]
    has_same_layout = {bool(split) for split, *_ in given.input.patterns} <= {stored.input.is_split}
    if differing or not has_same_layout:
        key = differing[0][1:] if differing else "input.files"
        raise ConfigError(
            f"`{key}` does not go with the config of {output}, which `--append` keeps. Give it as"
            f" {layout.CONFIG} there has it, or build anew with `--overwrite`."
        )


def _differences(given: Any, stored: Any, key: str) -> Iterator[str]:
    if isinstance(given, dict) and isinstance(stored, dict):
        for name in (name for name in given if name not in _NOT_COMPARED):
            yield from _differences(given[name], stored.get(name), f"{key}.{name}")
    elif isinstance(given, list) and isinstance(stored, list) and len(given) == len(stored):
        for one, other in zip(given, stored, strict=True):
            yield from _differences(one, other, key)
    elif given != stored:
        yield key


def _unseen(files: Sequence[Source], seen: Seen, output: str) -> list[Source]:
    for file in files:
        before = seen.get(file.path)
        if before and (not before.is_same(file) or before.split != file.split):
            raise DataError(
                f"{file.path} has changed since {output} took its rows, and `--append` cannot"
                " replace those. Put new rows in a new file, or build anew with `--overwrite`."
            )
    return [file for file in files if file.path not in seen]


def _warnings_of_copies(files: Sequence[Source], seen: Seen, output: str) -> list[str]:
    """A file is known by its path, so one that has moved would be added a second time."""
    by_name = {(posixpath.basename(path), one.size): one for path, one in seen.items()}
    warnings = []
    for file in files:
        before = by_name.get((posixpath.basename(file.path), file.size))
        if before and before.modified == file.modified and not storage.exists(before.path):
            raise DataError(
                f"{file.path} seems to be {before.path} under a new path, and {output} has its rows"
                " already. Leave it out of the input."
            )
        if before and file.size and not file.partitions:
            warnings.append(
                f"{file.path} has the name and the size of {before.path}. If it is a copy, its rows"
                " were read a second time."
            )
    return warnings[:1]


def _as_before(options: Input, stored: Input, files: Sequence[Source], seen: Seen) -> Input:
    """Files of a known kind are read as the earlier ones were, but for what a header shows."""
    keys = ["max_rejected"]
    if files[0].suffix in {Source(path).suffix for path in seen}:
        keys += ["format", "sheet"]
        keys += ["names", "header", "delimiter", "skip_rows"] if stored.names else []
    open_keys = [key for key in keys if key not in options.model_fields_set]
    return options.changed(**{key: getattr(stored, key) for key in open_keys})


def _add_files(resolved: Resolved, options: Input, files: Sequence[Source], seen: Seen) -> None:
    """The files are numbered on from the earlier ones, since their rejects are named by that."""
    partitions = frozenset(name for one in seen.values() for name in one.partitions)
    files = [
        dataclasses.replace(file, number=number, partition_keys=partitions)
        for number, file in enumerate(files, len(seen))
    ]
    options, resolved.sources = readers.arranged(options, files)
    filled_first = readers.filled_first(resolved.sources)
    names = list(resolved.config.columns)
    options = readers.reader_for(options).sniff(filled_first[0], names)
    resolved.config, reader = resolved.config.changed(input=options), readers.reader_for(options)
    if not reader.sparse:
        found = Sampler(reader, filled_first, names).first_rows.cells
        if extra := [name for name in found if folded(name) not in set(map(folded, names))]:
            resolved.warnings.append(
                f"The new files have columns that the output lacks, such as {extra[0]!r}. They are"
                " not read."
            )


def _side_sources(stored: Config, seen: Seen, output: str) -> Iterator[list[Source]]:
    for join in stored.join:
        files = sources.find(join, output)
        unseen = _unseen(files, seen, output)
        if unseen and join.serving == "lookup":
            raise DataError(
                f"{unseen[0].path} is new in a side table that the served model holds, which"
                " `--append` leaves as it is. Build anew with `--overwrite`."
            )
        yield readers.reader_for(join).arrange(files)
