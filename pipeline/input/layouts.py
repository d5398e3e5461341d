"""Lists the input. Of a data set in several folders, such as COCO, only some files are read."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.config.boxes import BoxColumns
from pipeline.config.input import Input
from pipeline.config.model import Config
from pipeline.errors import ConfigError
from pipeline.input import readers, sources
from pipeline.input.sources import Source
from pipeline.messages import advice
from pipeline.messages.findings import Finding


@dataclass(frozen=True)
class Listing:
    """The files to read, and a config whose input has the data set's own format and splits."""

    config: Config
    files: Sequence[Source]
    findings: Sequence[Finding] = ()


def listed(config: Config, output: str | None = None) -> Listing:
    """Lists the input's files, leaving out those under `output`."""
    given, files = config.input, sources.find(config.input, output)
    is_open = not (given.format or given.rows_under or config.boxes)
    name = _recognised(given, files) if is_open else given.format
    if not (name or config.boxes):
        return Listing(config, files)
    named = given.changed(format=name) if name else given
    layout = readers.reader_for(named, boxes=config.boxes).layout(files)
    options, findings = layout.options, list(layout.findings)
    if options.is_split and not given.is_split:
        findings.append(_on_splits(options, has_own_split="split" in config.model_fields_set))
        if findings[-1].outcome == "stop" or config.scores:
            options, findings = _without_splits(options), findings[: -1 if config.scores else None]
    files = files if options.files == given.files else sources.find(options, output)
    return Listing(config.changed(input=options), chosen(options, files, config.boxes), findings)


def chosen(options: Input, files: Sequence[Source], boxes: BoxColumns | None) -> list[Source]:
    """Returns the files that the format reads."""
    reader = readers.reader_for(options, boxes=boxes)
    by_split = itertools.groupby(files, lambda file: file.split)
    kept = [file for _, run in by_split for file in reader.chosen(list(run))]
    if not kept:
        wanted = "table of boxes" if boxes else f"file that the format {options.format} reads"
        raise ConfigError(f"The input has no {wanted}.")
    return kept


def _recognised(options: Input, files: Sequence[Source]) -> str | None:
    names = [name for name, reader in readers.FORMATS.items() if reader(options).recognises(files)]
    if len(names) > 1:
        raise ConfigError(
            f"The input has files of {' and '.join(names)}. Set `input.format` to one."
        )
    return next(iter(names), None)


def _on_splits(options: Input, *, has_own_split: bool) -> Finding:
    names = advice.listed(options.splits)
    if not has_own_split:
        return Finding("folders_as_splits", f"The data set's own splits are taken: {names}.")
    return Finding(
        "split_folders",
        f"The data set has the splits {names}, and a new split would put held-out rows into train.",
        {
            "To keep them": advice.setting(
                "input",
                options.model_dump(mode="json", include={"files", "format"}, exclude_none=True),
            )
        },
    )


def _without_splits(options: Input) -> Input:
    by_column: dict[str, tuple[str, ...]] = {}
    for _, column, pattern in options.patterns:
        by_column[column] = (*by_column.get(column, ()), pattern)
    return options.changed(files=by_column.get("") or by_column)
