"""The plan: a config with no gaps, checked as a whole and bound to the graph's terms."""

import functools
import lzma
import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields

import pyarrow as pa

from pipeline.config.input import Column
from pipeline.config.model import Config
from pipeline.formats import parsing
from pipeline.formats.encodings import ENCODINGS
from pipeline.formats.encodings.base import Encoding
from pipeline.planning import column_checks, conflicts, constants, expressions, timelines
from pipeline.planning.features import dag_of
from pipeline.planning.joins import SideTable, joined_spellings, side_tables
from pipeline.planning.precision import Precision, with_wide
from pipeline.planning.timelines import Timeline
from transforms.column_types.raw_column import RawColumn, inputs_for
from transforms.dag import Dag, Feature
from transforms.ops.base import Op
from transforms.sql.expressions import DerivedColumn


@dataclass(frozen=True)
class Label:
    """What a model is to predict.

    Attributes:
        feature: How it is made, unless the user's function makes it.
    """

    name: str
    column: RawColumn
    feature: Feature | None = None

    @classmethod
    def of(cls, name: str, dag: Dag, columns: Mapping[str, RawColumn]) -> "Label":
        """Returns the label that is stored under a name."""
        feature = dag.features.get(name)
        return cls(name, feature.columns[0] if feature else columns[name], feature)

    def classes_of(self, labels: pa.Array) -> pa.Array | None:
        """Returns the class of each cleaned value, if the label has classes."""
        if not (self.feature and self.feature.column):
            return None
        return self.feature.ops[0].classes_of(labels, self.column)


@dataclass(frozen=True)
class Plan:
    """What a job computes.

    Attributes:
        spellings: How to parse each column of the files.
        columns: Those columns, and those of side tables, histories, expressions and tokenizers.
        conditions: The filters that are written in SQL.
        dag: The declared features, with the labels and the weight among them.
    """

    config: Config
    spellings: dict[str, Column]
    columns: dict[str, RawColumn]
    conditions: list[DerivedColumn]
    dag: Dag
    labels: list[Label]
    side_tables: list[SideTable]

    @classmethod
    def of(cls, config: Config, precision: Precision | None = None) -> "Plan":
        """Checks a config that has every column's type, or raises a ConfigError.

        Args:
            precision: That of the saved graph. Until the rows have told it, all that SQL reads is
                wide.
        """
        column_checks.check_types(config)
        if precision:
            config = with_wide(config, precision.wide)
            columns = expressions.all_columns(config, precision.dense)
        else:
            columns = expressions.all_columns(with_wide(config, set(config.expression_columns)))
        spellings = {name: one.under(config.input) for name, one in config.columns.items()}
        column_checks.check_uses(config, columns)
        dag = dag_of(config, columns)
        labels = [Label.of(name, dag, columns) for name in config.targets.labels]
        conditions, tables = expressions.conditions(config, columns), side_tables(config, columns)
        columns |= {column.name: column for one in dag.prepared for column in one.prepared}
        plan = cls(config, spellings, columns, conditions, dag, labels, tables)
        conflicts.check(plan)
        return plan

    def with_precision(self, precision: Precision) -> "Plan":
        """Returns the plan of the saved graph, once the rows have shown how wide it must be."""
        if precision == Precision() and not self.config.expression_columns:
            return self
        if precision not in self._by_precision:
            self._by_precision[precision] = Plan.of(self.config, precision)
        return self._by_precision[precision]

    @functools.cached_property
    def _by_precision(self) -> dict[Precision, "Plan"]:
        return {}

    def __reduce__(self) -> tuple[Callable[[bytes], "Plan"], tuple[bytes]]:
        """Beam copies the plan into every step, which for a wide table would take seconds."""
        return _unpacked, (self._packed,)

    @functools.cached_property
    def _packed(self) -> bytes:
        return lzma.compress(
            pickle.dumps([getattr(self, one.name) for one in fields(self)]), preset=1
        )

    @property
    def function_columns(self) -> list[RawColumn]:
        """The columns that the user's function is given."""
        if not self.config.preprocessing_fn:
            return []
        dropped = set(self.config.drop) - set(self.config.targets.labels)
        dropped |= self.tokenized_columns
        return [column for name, column in self.columns.items() if name not in dropped]

    @property
    def tokenized_columns(self) -> set[str]:
        """The columns that ops make before the graph."""
        return {column.name for feature in self.dag.prepared for column in feature.prepared}

    @property
    def feature_columns(self) -> list[RawColumn]:
        """The columns that features are made of, derived or not."""
        return list({one.name: one for one in [*self.function_columns, *self.dag.columns]}.values())

    @property
    def model_columns(self) -> list[RawColumn]:
        """The columns that a model may see, which no label's or weight's own is."""
        targets = self.config.targets.names
        declared = [one for name, one in self.dag.features.items() if name not in targets]
        read = [*self.function_columns, *(column for one in declared for column in one.columns)]
        return [column for column in read if column.name not in self.label_columns]

    @functools.cached_property
    def inputs(self) -> list[RawColumn]:
        """The columns of the files that the graph reads."""
        return inputs_for(self.feature_columns)

    @functools.cached_property
    def timelines(self) -> list[Timeline]:
        """That of the split, if any, and then those of the histories that the graph reads."""
        used = {column.name for column in self.inputs}
        of_split = timelines.of_split(self.config, self.columns)
        return [*filter(None, [of_split]), *timelines.of_histories(self.config, self.columns, used)]

    @property
    def lookup_keys(self) -> list[RawColumn]:
        """The keys by which a served model looks up side tables."""
        tables = (table for table in self.side_tables if table.join.serving == "lookup")
        return [column for table in tables for column in table.ours.key]

    def spelling_of(self, name: str) -> Column:
        """Returns how the cells of a column are spelt. A derived one has the plainest spelling."""
        if spelling := self.spellings.get(name) or self._joined_spellings.get(name):
            return spelling
        return parsing.plain_spelling(self.columns[name])

    @functools.cached_property
    def _joined_spellings(self) -> dict[str, Column]:
        return joined_spellings(self.config)

    @property
    def added_spellings(self) -> dict[str, Column]:
        """How a caller spells the columns of side tables, histories and tokenizers."""
        joined = self._joined_spellings
        histories = {
            name: timelines.history_spelling(name, one, self.columns, self.spellings | joined)
            for name, one in self.config.history.items()
        }
        ids = Column(type="int", shape=(None,))
        return joined | histories | dict.fromkeys(sorted(self.tokenized_columns), ids)

    @functools.cached_property
    def rule_columns(self) -> list[RawColumn]:
        """The columns that decide whether a row is kept, and where it goes."""
        config = self.config
        names: set[str | None] = {name for rule in config.column_filters for name in rule.columns}
        names |= {
            *self.unit_columns,
            *self.ignored_columns,
            *config.shape.placing_columns,
            config.split.column,
        }
        names |= set(config.dedupe if isinstance(config.dedupe, tuple) else ())
        names |= {column.name for column, _ in [*self.refusing_ops, *self.gapless_features]}
        names |= self.label_columns
        names |= {column.name for feature in self.dag.prepared for column in feature.inputs}
        names |= {column.name for timeline in self.timelines for column in timeline.columns}
        return [column for name, column in self.columns.items() if name in names]

    @property
    def derived_for_rules(self) -> list[DerivedColumn]:
        """Those of them that Prepare must compute."""
        return [column for column in self.rule_columns if isinstance(column, DerivedColumn)]

    @functools.cached_property
    def unused_columns(self) -> frozenset[str]:
        """The columns that only tell rows apart. No cell of theirs can reject a row."""
        used = {*self.config.used_columns, *(column.name for column in self.inputs)}
        return frozenset(self.spellings.keys() - used)

    @property
    def plain_columns(self) -> list[str]:
        """The columns that Prepare treats alike whether or not they are used, if all parse."""
        shared = [self.columns[name] for name in self.config.shape.context_columns]
        checked = {column.name for column in inputs_for(shared)}
        return [
            name
            for name, column in self.spellings.items()
            if not (column.column_type.is_file or name in checked)
        ]

    @property
    def obstacle_to_appending(self) -> str | None:
        """Says why new rows cannot be stored without changing the earlier ones, if they cannot."""
        config, split = self.config, self.config.split
        if config.shape_key:
            return f"a record of `{config.shape_key}` may have rows in both old and new files"
        if config.history:
            return "the `history` of a new row may hold old ones, which the output does not keep"
        if split.divides_keys:
            return f"the split `{split.method}` would move a key's old rows once it has later ones"
        if split.names and split.fixed_boundaries(self.split_values) is None:
            return (
                f"the split `{split.method}` deals out exact shares of all rows, so old ones would"
                " move. A split by `hash`, by `column` or by `cuts` in time moves none"
            )
        return "`input.limit` reads only the first rows" if config.input.limit else None

    @property
    def label_columns(self) -> frozenset[str]:
        """The columns that the labels are made of."""
        return frozenset(label.column.name for label in self.labels)

    @property
    def has_out_of_fold_values(self) -> bool:
        """Whether some of train's features differ from what the graph gives for the same rows."""
        return bool(self.dag.supervised) and not self.config.transform_from

    @property
    def encoding(self) -> Encoding:
        """The format of the records."""
        return ENCODINGS[self.config.output.format]

    @property
    def train(self) -> str:
        """The split to fit on."""
        return self.config.split.train

    @property
    def expected_splits(self) -> list[str]:
        """The splits that the config speaks of, train first."""
        names = [self.train, *self.config.split.names, *self.config.input.splits]
        return list(dict.fromkeys(names))

    @property
    def split_column(self) -> RawColumn | None:
        """The column that the method of splitting reads, and that no row may lack."""
        only_label = self.labels[0].column.name if len(self.labels) == 1 else None
        name = self.config.split.deciding_column(only_label)
        return self.columns[name] if name else None

    @property
    def identity_columns(self) -> list[str]:
        """The columns in which equal rows are equal. A row is the same row in another split."""
        split = self.config.split
        own = [name for name in self.spellings if not (split.names_splits and name == split.column)]
        return own or list(self.spellings)

    @functools.cached_property
    def unit_columns(self) -> Sequence[str]:
        """The columns in which rows are equal that share a split and a fold."""
        config = self.config
        key = config.split.key if config.split.goes_by_key else None
        return key or config.shape.record_key or config.example_columns

    @functools.cached_property
    def ignored_columns(self) -> list[str]:
        """Those of the `identity_columns` in which copies may differ, such as ids."""
        config = self.config
        ignored = set(config.split.ignore or ()) - {*config.example_columns, *config.label_sources}
        return [name for name in self.identity_columns if name in ignored]

    @functools.cached_property
    def places_copies_apart(self) -> bool:
        """Whether each row is a unit of its own."""
        config = self.config
        return config.split.copies == "apart" and not (config.has_own_key or config.shape_key)

    @property
    def has_given_splits(self) -> bool:
        """Whether the input itself says which rows are held out, by its files or by a column."""
        return len(self.config.input.splits) > 1 or self.config.split.names_splits

    @functools.cached_property
    def overlaps(self) -> tuple[str, ...]:
        """The hashes of the row index that a held-out row may share with a row of train."""
        config = self.config
        is_parted_by_id = not config.lineage(self.unit_columns).isdisjoint(self.ignored_columns)
        may_part = self.has_given_splits or self.places_copies_apart or is_parted_by_id
        has_copies = not config.dedupe or self.ignored_columns
        content = ("content",) if may_part and has_copies else ()
        return (*content, "unit") if self.has_given_splits and config.has_own_key else content

    def in_split_order(self, splits: Iterable[str]) -> list[str]:
        """Sorts splits from the earliest to the latest. Unless time decides, test is the last."""
        split = self.config.split
        known = self.expected_splits
        if split.cuts:
            known = [name for name, _ in split.fixed_boundaries(self.split_values) or ()] + known

        def place(name: str) -> tuple[bool, bool, int, str]:
            is_last = name.lower() == "test" and not (split.goes_by_time and name in split.names)
            return name != self.train, is_last, [*known, name].index(name), name

        return sorted(splits, key=place)

    @functools.cached_property
    def partial_labels(self) -> list[Feature]:
        """The labels, and the features that they read, whose ops are not defined for all rows."""
        labels = (label.feature for label in self.labels if label.feature)
        features = (one for label in labels for one in [*label.upstream, label])
        return [feature for feature in features if feature.partial_nodes]

    @functools.cached_property
    def refusing_ops(self) -> list[tuple[RawColumn, Op]]:
        """The ops that reject some values of their column."""
        features = self.dag.features.values()
        return [
            (one.column, one.ops[0]) for one in features if one.column and one.ops[0].refuses_rows
        ]

    @functools.cached_property
    def gapless_features(self) -> list[tuple[RawColumn, Feature]]:
        """The features that can neither fill nor store a missing value of their column."""
        features = self.dag.features.values()
        kept = [(self._with_its_gaps(one.column), one) for one in features if one.stores_gaps]
        return [
            (column, one) for column, one in kept if column and not column.type.has_storable_gaps
        ]

    def values(self, column: str, given: Iterable[object]) -> pa.Array:
        """Returns values that the config gives for a column, as that column holds them."""
        return constants.parsed(column, self.spelling_of(column), given)

    def split_values(self, given: Iterable[object]) -> pa.Array:
        """The same as `values`, for the `split_column`."""
        assert self.split_column
        return self.values(self.split_column.name, given)

    def _with_its_gaps(self, column: RawColumn | None) -> RawColumn | None:
        """A history's list has the gaps of its source, and a count has none."""
        history = self.config.history.get(column.name) if column else None
        if history is None:
            return column
        return self.columns[history.of] if history.of and not history.aggregate else None


@functools.lru_cache(maxsize=4)
def _unpacked(packed: bytes) -> Plan:
    plan = Plan(*pickle.loads(lzma.decompress(packed)))
    vars(plan)["_packed"] = packed
    return plan
