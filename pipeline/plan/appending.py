"""Plans `--append`: the output's own config, applied to the files that it has not seen."""

import contextlib
import dataclasses
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import Any

from pipeline.config.input import Input
from pipeline.config.join import Join
from pipeline.config.model import Config
from pipeline.errors import ConfigError, DataError
from pipeline.input import readers, sources
from pipeline.input.readers.folders import FolderReader
from pipeline.input.sources import Source
from pipeline.output import input_files, layout, tfds
from pipeline.output.input_files import InputFile
from pipeline.output.manifest import Manifest
from pipeline.plan import new_files
from pipeline.plan.base_output import BaseOutput
from pipeline.plan.infer import pretrained
from pipeline.plan.infer.inherited import inherited_input
from pipeline.plan.infer.resolved import Resolved
from pipeline.plan.infer.sample import Sampler
from pipeline.plan.plan import Plan
from pipeline.rows.column_names import folded
from pipeline.runtime import storage
from transforms.columns.spelling import Conventions

_NOT_COMPARED = re.compile(r"\.checks|\.join\.files|\.features\.(\*|.*\.revision)")
"""The output's config has the inferred features, and the commit that a revision stood for.
Each append may have `checks` of its own, and side tables are compared by their content."""

_LAYOUT = ("header", "names", "delimiter", "skip_rows")


def resolve(given: Config, base: BaseOutput) -> Resolved:
    """Returns a config that fits nothing. It has no sources if there is nothing to add."""
    output, manifest, stored = base.folder, base.manifest, base.config
    _check_output(output, manifest)
    options = inherited_input(given.input, base).changed(
        files=given.input.files or stored.input.files
    )
    if isinstance(options.files, dict):  # The format decides whether its keys are columns.
        options = options.changed(format=options.format or stored.input.format)
    _check_config(given, options, stored, output)
    seen = input_files.of_output(output, manifest)
    labels = tuple(map(base.with_classes, stored.labels))
    label = labels if stored.targets.is_list else next(iter(labels), None)
    checks = given.checks.over(stored.checks)
    resolved = Resolved(stored.changed(label=label, checks=checks, transform_from=output), [], base)
    pretrained.resolve(resolved, {})
    limited = stored.input.changed(limit=options.limit or stored.input.limit)
    check_appendable(Plan.of(resolved.config.changed(input=limited)), output)
    partitions = frozenset(name for one in seen for name in one.partitions)
    listed = [
        dataclasses.replace(one, partition_keys=partitions) for one in sources.find(options, output)
    ]
    found = new_files.compare(listed, seen, _rules(resolved.config, options), output)
    resolved.warnings += found.notes
    resolved.findings += found.findings
    resolved.earlier_files = found.entries
    if found.new:
        _add_files(resolved, options, found.new, seen)
        _add_side_tables(resolved, given.join or stored.join, seen, output)
    return resolved


def check_appendable(plan: Plan, output: str) -> None:
    """Raises a ConfigError if new rows could not be added without changing the earlier ones."""
    if obstacle := plan.prepare.obstacle_to_appending:
        raise ConfigError(
            f"Cannot append to {output}: {obstacle}. Build it from all files, without `--append`."
        )


def config_after(added: Config, output: str) -> Config:
    """Returns the output's config, with the added files' patterns and the latest side tables."""

    def joined(old: Any, new: Any) -> Any:
        if isinstance(old, dict) and isinstance(new, dict):
            return old | {key: joined(old.get(key, one), one) for key, one in new.items()}
        return tuple(dict.fromkeys([*old, *new]))

    stored = BaseOutput(output).config
    files = joined(stored.input.files, added.input.files)
    return stored.changed(input=stored.input.changed(files=files), join=added.join)


def _check_output(output: str, manifest: Manifest) -> None:
    """Sizes alone are compared, since reading the whole output would cost more than the append."""
    if layout.INPUT_FILES not in manifest.files:
        raise ConfigError(
            f"{output} keeps no list of its input, so `--append` cannot tell which files are new."
            " Build from all files, into another `--output`."
        )
    present = storage.tree(output)
    for name, entry in manifest.all_files.items():
        if name == layout.REPORT or name in tfds.FILES:  # An append writes or removes these.
            continue
        is_read = name in (layout.CONFIG, layout.INPUT_FILES) or name.startswith(layout.ROW_HASHES)
        is_whole = name in present and present[name].size == entry.bytes
        if not is_whole or (is_read and storage.checksum(present[name].path) != entry.sha256):
            raise DataError(
                f"{storage.join(output, name)} is missing or changed. Restore it, or build from all"
                " files into another `--output`."
            )


def _check_config(given: Config, options: Input, stored: Config, output: str) -> None:
    """What the given config leaves out is taken from the output. What it says must agree."""
    settings = given.model_dump(mode="json", exclude_unset=True)
    # New files may be laid out otherwise, but their cells must mean the same.
    settings["input"] = options.model_dump(mode="json", include=set(Conventions.model_fields))
    differing = list(_differences(settings, stored.model_dump(mode="json"), ""))
    if given.features and not given.infers_features:
        differing += [
            f".features.{name}" for name in stored.features or () if name not in given.features
        ]
    if differing or options.is_split != stored.input.is_split:
        key = differing[0][1:] if differing else "input.files"
        raise ConfigError(
            f"`{key}` does not go with the config of {output}, which `--append` keeps. Give it as"
            f" {layout.CONFIG} there has it, or build into another `--output`."
        )


def _differences(given: Any, stored: Any, key: str) -> Iterator[str]:
    if isinstance(given, dict) and isinstance(stored, dict):
        for name in (name for name in given if not _NOT_COMPARED.fullmatch(f"{key}.{name}")):
            yield from _differences(given[name], stored.get(name), f"{key}.{name}")
    elif isinstance(given, list) and isinstance(stored, list) and len(given) == len(stored):
        for one, other in zip(given, stored, strict=True):
            yield from _differences(one, other, key)
    elif _without_folder(given) != _without_folder(stored):
        yield key


def _without_folder(setting: Any) -> Any:
    """A project may be moved. The graph has its own copies of the files that it was made of."""
    is_path = isinstance(setting, str) and setting.startswith("/")
    return posixpath.basename(setting) if is_path else setting


def _rules(stored: Config, options: Input) -> new_files.Rules:
    reader = readers.reader_for(options.changed(format=options.format or stored.input.format))
    file_is_row = isinstance(reader, FolderReader)
    has_files = any(column.column_type.is_file for column in stored.columns.values())
    allows_copies = stored.checks.allow.get("copied_file") is True
    return new_files.Rules(
        file_is_row,
        cells_name_files=has_files and not file_is_row,
        copies_are_rows=file_is_row or allows_copies,
        drops_repeated_rows=bool(stored.dedupe),
        header_lines=(stored.input.skip_rows or 0) + bool(stored.input.header),
    )


def _add_files(
    resolved: Resolved, given: Input, files: Sequence[Source], seen: Sequence[InputFile]
) -> None:
    """The files are numbered on from the earlier ones, since their rejects are named by that."""
    stored, names = resolved.config.input, list(resolved.config.columns)
    files = [dataclasses.replace(one, number=at) for at, one in enumerate(files, len(seen))]
    is_known_kind = files[0].suffix in {Source(file.path).suffix for file in seen}

    def inheriting(options: Input, *keys: str) -> Input:
        open_keys = [key for key in keys if key not in given.model_fields_set]
        return options.changed(**{key: getattr(stored, key) for key in open_keys})

    options = inheriting(given, "max_rejected", *("format", "sheet") * is_known_kind)
    options, resolved.sources = readers.arranged(options, files)
    # They are read as the earlier ones were, unless their header then lacks the columns.
    chosen, found = _first_look(inheriting(options, *_LAYOUT), resolved.sources, names)
    wanted = set(map(folded, names))
    if not is_known_kind or not wanted <= set(map(folded, found)):
        sniffed, now_found = _first_look(options, resolved.sources, names)
        if not is_known_kind or wanted <= set(map(folded, now_found)):
            chosen, found = sniffed, now_found
    resolved.config = resolved.config.changed(input=chosen)
    extra = [name for name in found if folded(name) not in wanted]
    if extra and not readers.reader_for(chosen).sparse:
        resolved.warnings.append(
            f"The new files have columns that the output lacks, such as {extra[0]!r}. They are not"
            " read."
        )


def _first_look(given: Input, files: Sequence[Source], names: list[str]) -> tuple[Input, list[str]]:
    """Returns options with no gaps, and the columns that they show. The job reports any fault."""
    files, options, found = readers.filled_first(files), given, []
    with contextlib.suppress(DataError):
        options = readers.reader_for(given).sniff(files[0], names)
        found = list(Sampler(readers.reader_for(options), files, names).first_rows.cells)
    return options, found


def _add_side_tables(
    resolved: Resolved, given: Sequence[Join], seen: Sequence[InputFile], output: str
) -> None:
    """New rows are joined with a table as it is now, unless the served model holds that."""
    pairs = zip(resolved.config.join, given, strict=True)
    joins = tuple(stored.changed(files=new.files) for stored, new in pairs)
    resolved.config = resolved.config.changed(join=joins)
    for join in joins:
        is_looked_up = join.serving == "lookup"
        files = sources.with_checksums(sources.find(join, output), seen, download=is_looked_up)
        for file in files if is_looked_up else ():
            if not any(earlier.has_content_of(file) for earlier in seen):
                raise DataError(
                    f"{file.path} is new or changed in a side table that the served model holds,"
                    " which `--append` leaves as it is. Build from all files, into another"
                    " `--output`."
                )
        resolved.side_sources.append(readers.reader_for(join).arrange(files))
