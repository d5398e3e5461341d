"""Finds the files of `past`, and stops where new data needs a past and has none."""

import dataclasses
from collections.abc import Iterator, Sequence

from pipeline.config.input import Input
from pipeline.config.splits.base import PAST
from pipeline.errors import ConfigError
from pipeline.input import readers, sources
from pipeline.input.sources import Source
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.output import input_files
from pipeline.output.input_files import InputFile
from pipeline.plan.base_output import BaseOutput
from pipeline.plan.infer.inherited import InheritedConfig, inherited_input
from pipeline.plan.infer.resolved import PastFiles, Resolved


def resolve(resolved: Resolved, inherited: InheritedConfig, output: str | None) -> None:
    """Lists the past's files, without those that are input too, and sniffs their options."""
    config, base = resolved.config, resolved.base
    assert base
    if config.past is None and inherited.needs_past:
        # A forecast needs only `length` rows, so the job finds out whether it has enough.
        is_forecast = config.scores and all(history.table for history in config.history.values())
        if not (is_forecast or _has_all_files(resolved.sources, base)):
            resolved.findings.append(no_past(base))
    if not config.past:
        return
    if config.shape.shares_rows and config.has_given_splits:
        raise ConfigError("past: the input has several splits, of which only one could follow it.")
    given = inherited_input(Input(files=config.past), base)
    inputs = {file.path for source in resolved.sources for file in source.files}
    listed = [file for file in sources.find(given, output) if file.path not in inputs]
    if not listed:
        return
    seen, first_number = _files_of(base), len(inputs)
    files = [
        dataclasses.replace(file, number=number, split=PAST, was_read=_is_among(file, seen))
        for number, file in enumerate(
            sources.with_checksums(listed, seen, download=False), first_number
        )
    ]
    given, files = readers.arranged(given, files)
    options = readers.reader_for(given).sniff(readers.filled_first(files)[0], list(config.columns))
    resolved.past = PastFiles(inherited.named(options), files)


def no_past(base: BaseOutput) -> Finding:
    """Returns the stop for a history or a window that would start from nothing."""
    patterns = [pattern for *_, pattern in base.config.input.patterns]
    choices = {"If that output's input is the past": advice.setting("past", patterns)}
    return Finding(
        "no_past",
        f"The features of {base.folder} are made of earlier rows too, which the input lacks. Name"
        " their files as `past`.",
        (choices if patterns else {}) | {"If there are none": advice.setting("past", [])},
    )


def fitted_files(resolved: Resolved, base: BaseOutput) -> Iterator[str]:
    """Yields the paths of the input files that the base output has read."""
    seen = _files_of(base)
    files = (file for source in resolved.sources for file in source.files)
    return (file.path for file in files if _is_among(file, seen))


def _files_of(base: BaseOutput) -> list[InputFile]:
    listed = input_files.of_output(base.folder, base.manifest)
    return [file for file in listed if not file.is_side_table]


def _is_among(file: Source, seen: Sequence[InputFile]) -> bool:
    return any(earlier.has_content_of(file) for earlier in seen)


def _has_all_files(inputs: Sequence[Source], base: BaseOutput) -> bool:
    files, seen = [file for source in inputs for file in source.files], _files_of(base)
    return bool(seen) and all(any(map(earlier.has_content_of, files)) for earlier in seen)
