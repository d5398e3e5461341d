"""A config in the graph's terms: columns, a DAG of features, labels and side tables."""

import functools
from dataclasses import dataclass

from pipeline.config.model import Config
from pipeline.config.shapes.base import Shape
from pipeline.config.shapes.pieces import Pieces
from pipeline.config.uses import Role
from pipeline.plan.features import BoundLabel
from pipeline.plan.joins import SideTable
from pipeline.records import ENCODINGS
from pipeline.records.base import Encoding
from transforms.columns.raw_column import RawColumn, inputs_for
from transforms.columns.spelling import Column
from transforms.features.dag import Dag
from transforms.sql.expressions import DerivedColumn


@dataclass(frozen=True)
class BoundConfig:
    """A complete config, whose names have been resolved to columns and features.

    Attributes:
        spellings: How to parse each column of the files.
        columns: The columns of the files, side tables, histories, expressions and tokenizers.
        conditions: The filters that are written in SQL.
        dag: The declared features, with the labels and the weight among them.
    """

    config: Config
    spellings: dict[str, Column]
    columns: dict[str, RawColumn]
    conditions: list[DerivedColumn]
    dag: Dag
    labels: list[BoundLabel]
    side_tables: list[SideTable]

    @functools.cached_property
    def shape(self) -> Shape:
        """How rows become records."""
        for feature in self.dag.prepared:
            if feature.makes_pieces and not self.config.shape_key:
                return Pieces(columns=tuple(column.name for column in feature.prepared))
        return self.config.shape.bound_to(self.columns)

    @property
    def function_columns(self) -> list[RawColumn]:
        """The columns that the user's function is given."""
        if not self.config.preprocessing_fn:
            return []
        dropped = set(self.config.drop) - set(self.config.targets.labels)
        dropped |= self.tokenized_columns
        return [column for name, column in self.columns.items() if name not in dropped]

    @property
    def declares_nothing(self) -> bool:
        """Whether a user's function is the whole graph, with no feature, SQL or lookup."""
        has_sql = self.config.columns_for(Role.EXPRESSION)
        return not (self.dag.features or has_sql or self.lookup_keys)

    @property
    def tokenized_columns(self) -> set[str]:
        """The columns that ops make before the graph."""
        return {column.name for feature in self.dag.prepared for column in feature.prepared}

    @property
    def feature_columns(self) -> list[RawColumn]:
        """The columns that features are made of, derived or not."""
        columns = [*self.function_columns, *self.dag.columns]
        return list({column.name: column for column in columns}.values())

    @property
    def model_columns(self) -> list[RawColumn]:
        """The columns that a model may see: features read them, and no label is made of them.

        A column that only the weight reads is left out too.
        """
        targets = self.config.targets.names
        declared = [feature for name, feature in self.dag.features.items() if name not in targets]
        read_columns = [
            *self.function_columns,
            *(column for feature in declared for column in feature.columns),
        ]
        return [column for column in read_columns if column.name not in self.label_columns]

    @property
    def training_columns(self) -> tuple[str, ...]:
        """The columns that only the labels and the weight need. A window's model needs them too."""
        config = self.config
        if config.shape.serves_label_column:
            return ()
        served = {name for column in self.model_columns for name in column.lineage}
        of_targets = config.label_sources | config.lineage(filter(None, [config.weight]))
        return tuple(sorted(of_targets - served | self.label_columns))

    @property
    def carried(self) -> list[RawColumn]:
        """The columns that are handed on beside the features."""
        return [self.columns[name] for name in self.config.carry or ()]

    @functools.cached_property
    def inputs(self) -> list[RawColumn]:
        """The columns of the files that the graph reads."""
        return inputs_for(self.feature_columns)

    @property
    def lookup_keys(self) -> list[RawColumn]:
        """The keys by which a served model looks up side tables."""
        tables = (table for table in self.side_tables if table.join.serving == "lookup")
        return [column for table in tables for column in table.ours.key]

    @property
    def label_columns(self) -> frozenset[str]:
        """The columns that the labels are made of."""
        return frozenset(label.column.name for label in self.labels)

    @property
    def encoding(self) -> Encoding:
        """The format of the records."""
        return ENCODINGS[self.config.output.format]

    @property
    def train(self) -> str:
        """The split to fit on."""
        return self.config.split.train
