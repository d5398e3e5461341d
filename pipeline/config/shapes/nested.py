"""What the shapes with several rows in a record share."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np
import pyarrow as pa

from pipeline.config.shapes.base import Records, Shape
from pipeline.errors import ConfigError
from pipeline.records.base import Encoding
from pipeline.records.targets import Targets
from transforms.columns import arrays
from transforms.columns.arrays import Ints
from transforms.columns.tensors import Values
from transforms.features.stored import StoredFeature, StoredFeatures

MAX_ROWS = 1_000_000


class Nested(Shape):
    """A shape with several rows in each record.

    A feature that reads only context columns is stored once. Any other feature has a step for each
    row.
    """

    gathers = True

    def step_layout(
        self, name: str, feature: StoredFeature, targets: Targets
    ) -> dict[str, StoredFeature]:
        """Returns the stored features for a feature that differs from row to row."""
        raise NotImplementedError

    def steps(
        self, rows: Values, bounds: Ints, feature: StoredFeature, *, is_target: bool
    ) -> Values:
        """Returns the records' values of a feature with steps, given its value for each row."""
        raise NotImplementedError

    def each_row_once(self, records: Records) -> pa.Table:
        rows, bounds = unnested(records.values)
        return rows.take(arrays.spans(bounds[1:] - records.own_rows, records.own_rows))

    def for_each_row(self, of_records: Ints, values: pa.Table) -> pa.Array:
        _, bounds = unnested(values)
        return arrays.listed(pa.array(np.repeat(of_records, np.diff(bounds))), bounds)

    def batches(self, records: Records, rows: int) -> Iterator[tuple[pa.Table, Ints]]:
        table, bounds = unnested(records.values)
        for first, last in itertools.pairwise(arrays.runs(bounds[:-1] // rows)):
            yield table[bounds[first] : bounds[last]], bounds[first : last + 1] - bounds[first]

    def layout(
        self,
        features: StoredFeatures,
        targets: Targets,
        encoding: Encoding,
        columns_of: Callable[[str], Collection[str]],
    ) -> dict[str, StoredFeature]:
        stored: dict[str, StoredFeature] = {}
        for name, feature in features.items():
            if set(columns_of(name)) <= set(self.context_columns):
                stored[name] = feature
            elif feature.is_ragged and not encoding.has_steps:
                raise ConfigError(
                    f"Feature {name!r} is a list in each row, and a tf.Example holds no list of"
                    " lists. Set `output.format: sequence_example`."
                )
            else:
                for key, entry in self.step_layout(name, feature, targets).items():
                    if key == name or key not in stored:
                        stored[key] = entry
        return stored

    def assemble(
        self, values: Mapping[str, Values], bounds: Ints, stored: StoredFeatures, targets: Targets
    ) -> dict[str, Values]:
        assembled: dict[str, Values] = {}
        for name, feature in stored.items():
            rows = values[feature.steps_of or name]
            if feature.steps:
                assembled[name] = self.steps(rows, bounds, feature, is_target=name in targets.names)
            else:
                assembled[name] = rows[bounds[:-1]]
        return assembled


def unnested(values: pa.Table) -> tuple[pa.Table, Ints]:
    """Returns the rows of records, and the bounds between the records."""
    columns = [arrays.flat(lists).flatten() for lists in values.columns]
    return pa.table(columns, values.column_names), arrays.unlisted(values.column(0))[1]
