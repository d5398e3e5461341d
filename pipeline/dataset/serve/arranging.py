"""Tells a served model how the rows of a request make records."""

import pyarrow as pa

from pipeline.config.shapes.groups import Group
from pipeline.config.shapes.windows import Windows
from pipeline.dataset.files import Files
from pipeline.input import parsing
from pipeline.plan import constants, steps
from transforms.columns.raw_column import inputs_for
from transforms.columns.tensors import raw_tensor
from transforms.features.stored import StoredFeatures
from transforms.serving.grouping import Grouping, Groups
from transforms.serving.windows import LatestWindow


def grouping_of(files: Files, features: StoredFeatures) -> Grouping | None:
    """Returns the grouping for a model that takes some features, or None if a row is a record."""
    shape, columns = files.described.shape, files.all_columns
    placing = shape.key_columns, shape.order_columns, shape.context_columns
    keys, order, context = ([columns[name] for name in names] for names in placing)
    if isinstance(shape, Group):
        return Groups(keys, order, context, shape.max_rows, cuts=shape.too_long == "cut")
    if not isinstance(shape, Windows):
        return None
    pasts = [name for feature in features.values() if feature.past_of for name in feature.columns]
    labels = [label.column for label in files.manifest.labels] if shape.known else []
    known = inputs_for(columns[name] for name in [*shape.known, *shape.order_by])
    return LatestWindow(
        keys,
        order,
        context,
        length=shape.length,
        ahead=shape.rows_ahead,
        step=steps.step_of(shape, columns),
        fill=shape.fill and {name: _raw(files, name, value) for name, value in shape.fill.items()},
        labels=[columns[name] for name in dict.fromkeys([*labels, *pasts])],
        known={column.name for column in known},
        needs_horizon=bool(shape.known) and not steps.knows_only_times(shape, columns),
    )


def _raw(files: Files, name: str, value: object) -> object:
    """Returns a value of the config as a column's raw tensor holds it."""
    spelling = files.described.columns[name]
    missing = parsing.parse(pa.nulls(1), spelling).values
    parsed = missing if value is None else constants.parsed(name, spelling, [value])
    return raw_tensor(parsed, files.columns[name]).numpy()[0]
