"""The plan: a config with no gaps, checked as a whole and bound to the graph's terms."""

import functools
import lzma
import pickle
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields

import pyarrow as pa

from pipeline.config.input import Column
from pipeline.config.model import Config
from pipeline.errors import ConfigError
from pipeline.formats import parsing
from pipeline.formats.encodings import ENCODINGS
from pipeline.formats.encodings.base import Encoding
from pipeline.planning import column_checks, conflicts, expressions, timelines
from pipeline.planning.features import dag_of
from pipeline.planning.joins import SideTable, joined_spellings, side_tables
from pipeline.planning.timelines import Timeline
from pipeline.splits.base import AS_SPELT
from transforms.column_types import TYPES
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
    def of(cls, config: Config) -> "Plan":
        """Checks a config that has every column's type, or raises a ConfigError."""
        column_checks.check_types(config)
        spellings = {name: one.under(config.input) for name, one in config.columns.items()}
        columns = expressions.all_columns(config)
        column_checks.check_uses(config, columns)
        dag = dag_of(config, columns)
        labels = [Label.of(name, dag, columns) for name in config.targets.labels]
        conditions, tables = expressions.conditions(config, columns), side_tables(config, columns)
        columns |= {column.name: column for one in dag.prepared for column in one.prepared}
        plan = cls(config, spellings, columns, conditions, dag, labels, tables)
        conflicts.check(plan)
        return plan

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
        """Those of the histories that the graph reads, and last that of the split, if any."""
        used = {column.name for column in self.inputs}
        of_split = timelines.of_split(self.config, self.columns)
        return [*timelines.of_histories(self.config, self.columns, used), *filter(None, [of_split])]

    @property
    def added_spellings(self) -> dict[str, Column]:
        """How a caller spells the columns of side tables, histories and tokenizers."""
        joined = joined_spellings(self.config)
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
        names |= {*self.hashed_columns, *config.shape.placing_columns, config.split.column}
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

    @property
    def hashed_columns(self) -> Sequence[str]:
        """The columns whose hash ranks a row, unless the split's method has a rank of its own."""
        return self.config.split.key or self.identity_columns

    @property
    def key_types(self) -> dict[str, str]:
        """The type as which each of those is hashed."""
        split = self.config.split
        types = {name: self.columns[name].type.name for name in self.hashed_columns}
        for name, kind in (split.hash_as or {}).items():
            is_file = kind in TYPES and TYPES[kind].is_file
            is_spelt = name in types and name in self.spellings
            if is_spelt and not (self.columns[name].type.is_file or is_file):
                types[name] = kind
        return types

    @property
    def may_overlap(self) -> bool:
        """Whether a row of another split can occur in train too."""
        config = self.config
        equal_rows_share_a_split = config.split.by_value and not config.input.is_split
        if AS_SPELT in self.key_types.values():
            equal_rows_share_a_split = False
        return not (equal_rows_share_a_split or config.dedupe)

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

    def values(self, column: str, spellings: Iterable[object]) -> pa.Array:
        """Returns values that the config gives for a column, as that column holds them."""
        kind, texts = self.columns[column].type, [str(one) for one in spellings]
        if kind.is_time:
            seconds = [re.sub(r"^(\d+)\.0$", r"\1", one) for one in texts]
            try:
                return pa.array(
                    [int(one) if one.isdigit() else kind.constant(one) for one in seconds]
                )
            except ValueError as error:
                hint = f"Dates of {column!r} are like 2024-01-31 here."
                raise ConfigError(f"{error}. {hint}") from None
        parsed = parsing.parse(pa.array(texts, pa.string()), Column(type=kind.name))
        if parsed.faulty.any():
            odd = texts[parsed.faulty.argmax()]
            raise ConfigError(f"{odd!r} is no value of the {kind.name} column {column!r}.")
        return parsed.values

    def split_values(self, spellings: Iterable[object]) -> pa.Array:
        """The same as `values` for the `split_column`, but with nothing rounded away."""
        column, texts = self.split_column, [str(one) for one in spellings]
        assert column
        raw = self.values(column.name, texts)
        remainders = parsing.remainder(pa.array(texts), Column(type=column.type.name))
        return parsing.exact_numbers(raw, remainders, column.type)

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
