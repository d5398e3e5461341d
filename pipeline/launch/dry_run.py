"""Tries a config on the first rows, in a temporary folder."""

import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from pipeline.config.model import Config
from pipeline.config.splits import parse_split
from pipeline.input import layouts, readers
from pipeline.input.readers.base import Cells
from pipeline.launch.launcher import Launch, check_paths
from pipeline.messages.display import plain, rows_of
from pipeline.output import layout
from pipeline.output.publish import swap
from pipeline.plan import infer
from pipeline.plan.plan import Plan
from pipeline.plan.precision import Precision
from pipeline.prepare.joining import matching, side_rows
from pipeline.prepare.reading import files
from pipeline.prepare.reading.read import first_cells
from pipeline.prepare.reading.validate import validate
from pipeline.runtime import paths, storage
from pipeline.runtime.exchange import Sizes
from pipeline.runtime.failures import plain_errors
from pipeline.runtime.runners import Runner
from transforms.columns.raw_column import RawColumn, raw_table
from transforms.graph.loading import SavedGraph

ROWS, _SHOWN_ROWS, _SHOWN_ITEMS = 2000, 3, 30


@dataclass(frozen=True)
class Trial:
    """What the first rows show.

    Attributes:
        raw: A few rows as they are in the file.
        stored: The features of the same rows.
    """

    resolved: infer.Resolved
    rows_read: int
    warnings: list[str]
    raw: list[dict[str, Any]]
    stored: list[dict[str, Any]]


def try_config(config: Config, output: str, runner: Runner) -> Trial:
    """Checks the config as a run would, and then runs the real job on a few rows, locally."""
    output = paths.folder_at(output)
    check_paths(config, output, runner)
    with plain_errors(), tempfile.TemporaryDirectory() as folder:
        listing = layouts.listed(config, output)
        resolved, input_files = infer.resolve(listing.config, listing.files, output), listing.files
        resolved.findings += listing.findings
        config.checks.changed(fail_on=()).passed(resolved.findings)
        Plan.of(resolved.config)
        trial_config = _on_first_rows(resolved.config)
        job = Launch.of(trial_config, folder, runner.local(), overwrite=False, files=input_files)
        manifest = job.run()
        graph = SavedGraph(storage.join(folder, layout.GRAPH), manifest.requires)
        raw, stored = _first_rows(job, graph, Plan.of(swap.config_of(folder), Precision()).inputs)
    of_sample = [finding.message for finding in resolved.findings]
    warnings = list(dict.fromkeys([*of_sample, *manifest.mends, *manifest.warnings]))
    if config.shape_key != trial_config.shape_key:
        warnings.insert(0, f"`{config.shape_key}` was not tried, since it needs whole splits.")
    if config.history:
        warnings.insert(0, "The features of `history` were tried, and are not among those shown.")
    return Trial(resolved, manifest.rows.read, warnings, raw, stored)


def _on_first_rows(config: Config) -> Config:
    """Returns the config for a trial, which reads only the first rows and puts them in train.

    The first rows might otherwise all belong to one held-out split, or fill no window.
    """
    options, train = config.input, config.split.train
    split: dict[str, Any] = (
        {"train": train} if options.is_split else {"train": train, "ratios": {train: 1}}
    )
    split |= {"ignore": config.split.ignore, "copies": config.split.copies}
    changes: dict[str, Any] = {"split": parse_split(split)}
    # The first rows are no fair sample, and are fewer than a run would have.
    changes["checks"] = config.checks.changed(fail_on=(), min_rows=0)
    changes["sample"] = config.sample and config.sample.changed(keep=1)
    if config.transform_from:  # The trial inherits these from the base output again.
        changes |= {"features": None, "preprocessing_fn": None}
    if config.shape_key and not config.shape.is_split_whole:
        changes[config.shape_key] = None
    return config.changed(input=options.changed(limit=min(options.limit or ROWS, ROWS)), **changes)


def _first_rows(
    job: Launch, graph: SavedGraph, inputs: Sequence[RawColumn]
) -> tuple[list[Any], list[Any]]:
    plan, block_bytes = job.context.plan.prepare, Sizes().block_bytes
    reader = readers.reader_for(plan.input, plan.spellings, boxes=plan.boxes)
    for cells in first_cells(job.resolved.sources, reader, ROWS, block_bytes):
        for piece in files.pieces(cells):
            for loaded in files.load(piece, files.row_reader(plan), block_bytes):
                valid = validate(_joined(loaded, job), plan, job.resolved.tokenizers)
                if len(valid.lines):
                    rows, values = valid.cells[:_SHOWN_ROWS].to_pylist(), valid.values[:_SHOWN_ROWS]
                    raw = [{name: _shown(cell) for name, cell in row.items()} for row in rows]
                    values = files.with_converted(values, plan)[0]
                    pieces, bounds = plan.shape.cut(values)
                    values = pieces.take(bounds[:-1])
                    return raw, rows_of(
                        graph.apply(raw_table(values, inputs)), len(values), _SHOWN_ITEMS
                    )
    return [], []


def _joined(cells: Cells, job: Launch) -> Cells:
    """Returns the cells, joined with each side table.

    Each side table is read in full, and only its rows with a key that the cells have are kept.
    """
    plan, block_bytes = job.context.plan.prepare, Sizes().block_bytes
    for number, table in enumerate(plan.side_tables):
        reader = readers.reader_for(table.join, table.spellings)
        wanted_keys = matching.wanted_by(cells, plan, number)[side_rows.KEY].unique()
        all_cells = first_cells(job.resolved.side_sources[number], reader, sys.maxsize, block_bytes)
        parsed = (side_rows.parse(side_cells, table) for side_cells in all_cells)
        kept = (rows.filter(pc.field(side_rows.KEY).isin(wanted_keys)) for rows in parsed)
        side_index = matching.SideIndex(side_rows.searchable(kept, table), table)
        cells = next(matching.joined(cells, side_index, plan, number, block_bytes))
    return cells


def _shown(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell.strip()
    return plain(cell, _SHOWN_ITEMS) if isinstance(cell, list | bytes | float) else str(cell)
