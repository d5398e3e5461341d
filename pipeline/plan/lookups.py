"""Tells whether a side table still has the content that an output's served model holds."""

from collections.abc import Iterator, Sequence

from pipeline.config.join import Join
from pipeline.input import sources
from pipeline.input.sources import Source
from pipeline.messages.findings import Finding
from pipeline.output import input_files
from pipeline.output.input_files import InputFile
from pipeline.plan.base_output import BaseOutput


def first_changed(files: Sequence[Source], seen: Sequence[InputFile]) -> Source | None:
    """Returns the first of some files, which have checksums, whose content was not `seen`."""
    unseen = (file for file in files if not any(entry.has_content_of(file) for entry in seen))
    return next(unseen, None)


def on_changes(joins: Sequence[Join], base: BaseOutput) -> Iterator[Finding]:
    """Yields a stop for each table with which a model would score otherwise than it is served."""
    seen = input_files.of_output(base.folder, base.manifest)
    for join in (join for join in joins if join.serving == "lookup" and seen):
        files = sources.with_checksums(sources.find(join), seen, download=True)
        if changed := first_changed(files, seen):
            message = (
                f"{changed.path} has changed since the build. The exported model holds the earlier"
                " table, so it would answer otherwise than these scores."
            )
            refit = "build again with `--ids_from`, and export a model of that output"
            yield Finding("changed_lookup", message, {"To make both use the new table": refit})
