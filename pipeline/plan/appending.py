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
from pipeline.input import layouts, readers, sources, split_folders
from pipeline.input.sources import RowFiles, Source
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.output import input_files, layout, linked_files, tfds
from pipeline.output.input_files import InputFile
from pipeline.output.manifest import Manifest
from pipeline.plan import lookups, new_files
from pipeline.plan.base_output import BaseOutput
from pipeline.plan.infer import detection, pretrained
from pipeline.plan.infer.inherited import inherited_input, with_optional
from pipeline.plan.infer.resolved import Resolved
from pipeline.plan.infer.sample import Sampler
from pipeline.plan.plan import Plan
from pipeline.rows.column_names import folded
from pipeline.runtime import storage
from transforms.columns import boxes
from transforms.columns.spelling import Conventions

_NOT_COMPARED = re.compile(
    r"\.checks|\.columns\..*\.optional|\.join\.files|\.history\..*\.from|\.ids_from|\.features\.(\*|.*\.revision)"
)
"""The settings in which an append's config may differ from the output's.

The output's config has the inferred features, and the commit that a revision stood for.
Each append may have `checks` and optional columns of its own, and side tables are compared by their
content."""

_FILE_LAYOUT_KEYS = ("header", "names", "delimiter", "skip_rows", "rows_under")


def resolve(given: Config, base: BaseOutput) -> Resolved:
    """Returns the output's config, set to apply the saved graph to the new files.

    The result has no sources if there is nothing to add.
    """
    output, manifest, stored = base.folder, base.manifest, base.config
    _check_output(output, manifest)
    options = inherited_input(given.input, base).changed(
        files=given.input.files or stored.input.files
    )
    if isinstance(options.files, dict):  # The format decides whether its keys are columns.
        options = options.changed(format=options.format or stored.input.format)
    if not (given.input.files or options.format):
        options = options.changed(format=stored.input.format, images=stored.input.images)
    options = options.changed(class_names=given.input.class_names)
    listing = layouts.listed(Config().changed(input=options, boxes=stored.boxes), output)
    options, files = listing.config.input, listing.files
    if boxes.CLASS_IDS in stored.targets.labels:
        _check_annotations(output, manifest)
        options = options.changed(
            class_names=given.input.class_names or _class_names(options, stored.input)
        )
    if stored.input.is_split:
        options, files, _ = split_folders.as_splits(options, files, has_own_split=False)
    _check_config(detection.with_masks(given), options, stored, output)
    seen = input_files.of_output(output, manifest)
    labels = tuple(map(base.with_classes, stored.labels))
    label = labels if stored.targets.is_list else next(iter(labels), None)
    checks = given.checks.over(stored.checks)
    config = with_optional(stored, given).changed(
        label=label, checks=checks, transform_from=output, ids_from=None
    )
    resolved = Resolved(config, [], base)
    pretrained.resolve(resolved, {})
    limited_input = stored.input.changed(limit=options.limit or stored.input.limit)
    check_appendable(Plan.of(resolved.config.changed(input=limited_input)), output)
    partitions = frozenset(name for file in seen for name in file.partitions)
    listed = [dataclasses.replace(source, partition_keys=partitions) for source in files]
    comparison = new_files.compare(listed, seen, _rules(resolved.config, options, files), output)
    resolved.findings += (finding for finding in listing.findings if finding.outcome == "note")
    resolved.findings += comparison.notes
    resolved.findings += comparison.findings
    resolved.earlier_files = comparison.entries
    if comparison.new:
        _add_files(resolved, options, comparison.new, seen)
        _add_side_tables(resolved, given.join or stored.join, seen, output)
    return resolved


def check_appendable(plan: Plan, output: str) -> None:
    """Raises a ConfigError if new rows could not be added without changing the stored rows."""
    if obstacle := plan.prepare.obstacle_to_appending:
        raise ConfigError(
            f"Cannot append to {output}: {obstacle}. Build it from all files, without `--append`."
        )


def config_after(added: Config, output: str) -> Config:
    """Returns the output's config, with the added files' patterns and the latest side tables."""

    def merged(old: Any, new: Any) -> Any:
        if isinstance(old, dict) and isinstance(new, dict):
            return old | {
                key: merged(old.get(key, patterns), patterns) for key, patterns in new.items()
            }
        return tuple(dict.fromkeys([*old, *new]))

    stored = with_optional(BaseOutput(output).config, added)
    files = merged(stored.input.files, added.input.files)
    return stored.changed(input=stored.input.changed(files=files), join=added.join)


def _check_output(output: str, manifest: Manifest) -> None:
    """Raises unless the output lists its input and has all its files intact.

    Only the files that an append reads are checked by checksum. The rest are checked by size, since
    reading the whole output would cost more than the append.
    """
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


def _check_annotations(output: str, manifest: Manifest) -> None:
    if changed := linked_files.first_rewritten(output, manifest):
        raise DataError(
            f"{changed} is new or changed since {output} took its image, and `--append` cannot"
            " replace that record. Build from all files, into another `--output`."
        )


def _class_names(found: Input, stored: Input) -> tuple[str, ...] | None:
    """Returns the classes that the new files' indices stand for."""
    earlier, names = stored.class_names or (), found.class_names or stored.class_names
    if names and names[: len(earlier)] != earlier[: len(names)]:
        raise ConfigError(
            f"The data set now lists the classes {advice.listed(names)}, and the output read"
            f" {advice.listed(earlier)}. Set `input.class_names` to the order of the new labels."
        )
    return names


def _check_config(given: Config, options: Input, stored: Config, output: str) -> None:
    """Raises a ConfigError if a setting of the given config differs from the output's.

    A setting that the given config leaves out is taken from the output.
    """
    settings = given.model_dump(mode="json", exclude_unset=True)
    # New files may have another layout, but their cells must mean the same.
    settings["input"] = options.model_dump(mode="json", include=set(Conventions.model_fields))
    differing = list(_differences(settings, stored.model_dump(mode="json"), ""))
    has_default_features = given.infers_features or boxes.CLASS_IDS in stored.targets.labels
    if given.features and not has_default_features:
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
        for given_item, stored_item in zip(given, stored, strict=True):
            yield from _differences(given_item, stored_item, key)
    elif _without_folder(given) != _without_folder(stored):
        yield key


def _without_folder(setting: Any) -> Any:
    """Reduces an absolute path to its file name, and returns any other setting unchanged.

    A project may be moved, and the graph has its own copies of the files that it was made of.
    """
    is_path = isinstance(setting, str) and setting.startswith("/")
    return posixpath.basename(setting) if is_path else setting


def _rules(stored: Config, options: Input, files: Sequence[Source]) -> new_files.Rules:
    reader = readers.reader_for(options.changed(format=options.format or stored.input.format))
    file_is_row = isinstance(reader.arrange(files)[0], RowFiles)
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
    """Makes the new files the job's sources, and chooses the options to read them with.

    Their numbers continue from the earlier files, since a file's number names its rejects.
    """
    stored, names = resolved.config.input, list(resolved.config.columns)
    files = [
        dataclasses.replace(file, number=number) for number, file in enumerate(files, len(seen))
    ]
    is_known_kind = files[0].suffix in {Source(file.path).suffix for file in seen}

    def inheriting(options: Input, *keys: str) -> Input:
        open_keys = [key for key in keys if key not in given.model_fields_set]
        return options.changed(**{key: getattr(stored, key) for key in open_keys})

    options = inheriting(given, "max_rejected", *("format", "sheet") * is_known_kind)
    options, resolved.sources = readers.arranged(options, files, resolved.config.boxes)
    if boxes.CLASS_IDS in resolved.config.targets.labels:
        resolved.config = resolved.config.changed(
            input=readers.reader_for(options).sniff(files[0], names)
        )
        return
    # New files are read as the earlier files were, unless their header then lacks the columns.
    chosen, file_columns = _sniff(inheriting(options, *_FILE_LAYOUT_KEYS), resolved.sources, names)
    wanted = set(map(folded, names))
    if not is_known_kind or not wanted <= set(map(folded, file_columns)):
        sniffed, sniffed_columns = _sniff(options, resolved.sources, names)
        if not is_known_kind or wanted <= set(map(folded, sniffed_columns)):
            chosen, file_columns = sniffed, sniffed_columns
    resolved.config = resolved.config.changed(input=chosen)
    extra = [name for name in file_columns if folded(name) not in wanted]
    if extra and not readers.reader_for(chosen).sparse:
        message = (
            f"The new files have columns that the output lacks, such as {extra[0]!r}. They are not"
            " read."
        )
        resolved.findings.append(Finding("extra_columns", message, columns=tuple(extra)))


def _sniff(given: Input, files: Sequence[Source], names: list[str]) -> tuple[Input, list[str]]:
    """Returns complete reader options, and the columns that the first rows have under them.

    A DataError is ignored here, since the job reports it.
    """
    files, options, file_columns = readers.filled_first(files), given, []
    with contextlib.suppress(DataError):
        options = readers.reader_for(given).sniff(files[0], names)
        file_columns = list(Sampler(readers.reader_for(options), files, names).first_rows.cells)
    return options, file_columns


def _add_side_tables(
    resolved: Resolved, given: Sequence[Join], seen: Sequence[InputFile], output: str
) -> None:
    """Lists the current files of each side table, with which the new rows are joined.

    Raises a DataError if a table that the served model holds has a new or changed file.
    """
    pairs = zip(resolved.config.join, given, strict=True)
    joins = tuple(stored.changed(files=new.files) for stored, new in pairs)
    resolved.config = resolved.config.changed(join=joins)
    for join in resolved.config.side_tables:
        is_looked_up = isinstance(join, Join) and join.serving == "lookup"
        files = sources.with_checksums(sources.find(join, output), seen, download=is_looked_up)
        if is_looked_up and (changed := lookups.first_changed(files, seen)):
            raise DataError(
                f"{changed.path} is new or changed in a side table that the served model holds,"
                " which `--append` leaves as it is. Build from all files into another `--output`,"
                " with `--ids_from` to keep the ids. A join with `serving: given` may change."
            )
        resolved.side_sources.append(readers.reader_for(join).arrange(files))
