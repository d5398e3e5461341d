"""The whole config."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, ClassVar, Self

import pydantic

from pipeline.config.boxes import BoxColumns
from pipeline.config.checks import Checks
from pipeline.config.expressions import Sql, columns_in
from pipeline.config.filters import AnyFilter, Filter, Where
from pipeline.config.function import Function
from pipeline.config.history import History, history_split
from pipeline.config.input import MAX_COLUMNS, Input
from pipeline.config.join import Join
from pipeline.config.labels import Label, Labels
from pipeline.config.output import Output
from pipeline.config.sample import WEIGHT as SAMPLE_WEIGHT
from pipeline.config.sample import Sample
from pipeline.config.shapes import SHAPES, shape_in
from pipeline.config.shapes.base import Shape
from pipeline.config.shapes.groups import Group
from pipeline.config.shapes.windows import Windows
from pipeline.config.splits import parse_split
from pipeline.config.splits.base import Split, check_names
from pipeline.config.tables import Table
from pipeline.config.uses import Role, Use, uses_of
from pipeline.records import ENCODINGS
from pipeline.records.targets import Targets
from transforms.columns.spelling import Column
from transforms.features.binding import source_names
from transforms.ops import parse_op
from transforms.ops.base import Op
from transforms.ops.interfaces import Pretrained, Supervised, context_columns_of, key_columns_of
from transforms.options import Names, Options, resolve_name

OTHER_COLUMNS, INFER = "*", "infer"
"""Under `features`, this key and value stand for the columns that the config does not name."""


def _chain(value: Any) -> tuple[Op, ...]:
    """Parses a feature's ops. `infer` gives an empty chain, which inference fills in later."""
    if value == INFER:
        return ()
    return tuple(map(parse_op, value if isinstance(value, list | tuple) and value else [value]))


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


Chain = Annotated[tuple[pydantic.SerializeAsAny[Op], ...], pydantic.BeforeValidator(_chain)]
SplitMethod = Annotated[pydantic.SerializeAsAny[Split], pydantic.BeforeValidator(parse_split)]


class Config(Options):
    """Every key but the input is optional.

    Attributes:
        input: Which files to read, and how.
        columns: The type and the spelling of each column, by name. Those that are not listed are
            inferred.
        boxes: For a table with a row for each box in an image, the columns that hold the box.
        join: Side tables, whose columns are added to each row.
        history: Columns that are made of earlier rows, by name.
        derive: New columns by name, each as an SQL expression.
        drop: Columns for which no feature is inferred, and which a `preprocessing_fn` does not get.
        label: The column to predict, or a list of several.
        weight: The column that holds each row's weight in the loss.
        features: The op, or the list of ops, that makes each stored feature. Without this key,
            every column gets a feature that suits it. `"*": infer` does that for the columns that
            are not listed.
        preprocessing_fn: Your own tf.Transform function, as in `features.py:preprocessing_fn`. From
            Python it may be a callable.
        transform_from: An earlier output. Its graph is applied, and nothing is fitted.
        ids_from: An earlier output, whose ids and split stay as they are while all else is fitted
            anew. New values get later ids.
        past: With `transform_from`, the files of earlier rows. They feed histories and windows, and
            are not stored. `[]` says that there are none.
        carry: With `transform_from`, columns to store as they are, such as ids. If a feature has a
            column's name, the column gets `_raw` after it.
        filters: Conditions that a row must meet. The other rows count as filtered.
        dedupe: `true` keeps one copy of equal rows. A list of columns keeps one row for each of
            their values.
        split: How rows are divided among train, eval and test.
        sample: Stores only a share of some of train's rows, and weighs those up.
        group: Makes one record of all rows that share a key.
        windows: Makes a record of each window that slides over a series.
        output: How the records are stored.
        checks: Which findings do not stop the run.
        seed: Decides the order of the records, and sampling. It moves no row to another split.
    """

    scores: ClassVar[bool] = False
    """Whether the rows are to be scored, and not stored as a training set."""

    input: Input = pydantic.Field(default_factory=Input)
    columns: dict[str, Column] = pydantic.Field({}, max_length=MAX_COLUMNS)
    boxes: BoxColumns | None = None
    join: Annotated[tuple[Join, ...], pydantic.BeforeValidator(_listed)] = ()
    history: dict[str, History] = pydantic.Field({}, max_length=MAX_COLUMNS)
    derive: dict[str, Sql] = pydantic.Field({}, max_length=MAX_COLUMNS)
    drop: Names = ()
    label: Labels | None = None
    weight: str | None = None
    features: dict[str, Chain] | None = pydantic.Field(None, min_length=1)
    preprocessing_fn: Function | None = None
    transform_from: str | None = None
    ids_from: str | None = None
    past: Names | None = None
    carry: Names | None = None
    filters: tuple[AnyFilter, ...] = ()
    dedupe: bool | Names = False
    split: SplitMethod = pydantic.Field(default_factory=lambda: parse_split({}))
    sample: Sample | None = None
    group: Group | None = None
    windows: Windows | None = None
    output: Output = pydantic.Field(default_factory=Output)
    checks: Checks = pydantic.Field(default_factory=Checks)
    seed: pydantic.NonNegativeInt = pydantic.Field(0, lt=2**63)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _split_as_the_shape_or_a_history_says(cls, data: Any) -> Any:
        split, options = data.get("split") or {}, data.get("input")
        try:
            shape = shape_in(data)
        except pydantic.ValidationError:  # The shape's own field will report the error.
            return data
        if not isinstance(split, dict):
            return data
        files_are_split = isinstance(options, dict) and isinstance(options.get("files"), dict)
        settings = shape.split_settings(split, files_are_split=files_are_split)
        histories = None if data.get("transform_from") and not split else data.get("history")
        settings = history_split(settings, histories, files_are_split=files_are_split)
        return data if settings == split else {**data, "split": settings}

    @pydantic.model_validator(mode="after")
    def _check_shape(self) -> Self:
        if len(self.grouping) > 1:
            raise ValueError(f"give {' or '.join(f'`{key}`' for key in self.grouping)}, not both")
        is_ranking = ENCODINGS[self.output.format].is_ranking
        if is_ranking and not (self.shape.record_key or self.transform_from):
            raise ValueError(
                f"the format {self.output.format} needs a `group`, such as {{by: qid}}"
            )
        if self.split.divides_keys and self.shape_key:
            raise ValueError(
                f"`split.method: {self.split.method}` divides single rows, so it cannot go with"
                f" `{self.shape_key}`. `history` gives each row the earlier ones"
            )
        if self.sample and self.shape_key:
            raise ValueError(f"`sample` draws single rows, so it cannot go with `{self.shape_key}`")
        if self.split.names or not self.input.is_split:
            self.shape.check_split(self.split)
        return self

    @pydantic.model_validator(mode="after")
    def _check_inferred(self) -> Self:
        for name, chain in (self.features or {}).items():
            if not chain and name != OTHER_COLUMNS:
                raise ValueError(
                    f'`infer` goes with the key "*", not {name!r}. That stands for all columns'
                    " that `features` does not name"
                )
        return self

    @pydantic.model_validator(mode="after")
    def _check_new_data(self) -> Self:
        for key in () if self.transform_from else ("past", "carry"):
            if getattr(self, key) is not None:
                raise ValueError(f"`{key}` is for new data, and so needs `transform_from`")
        if self.ids_from and self.transform_from:
            raise ValueError("`transform_from` keeps the whole graph, so leave out `ids_from`")
        return self

    @pydantic.model_validator(mode="after")
    def _check_weight(self) -> Self:
        if self.weight in (*self.targets.labels, *(self.features or ())):
            raise ValueError(
                f"the weight is stored as {self.weight!r}, so no label or feature may have that"
                " name. To use it as a feature too, give that another name, with `column`"
            )
        return self

    @pydantic.model_validator(mode="after")
    def _check_given_splits(self) -> Self:
        file_splits = self.input.splits
        if not file_splits:
            return self
        check_names([*file_splits, *self.split.names])
        if self.split.names_splits:
            method = self.split.method
            raise ValueError(
                f"the files are split already, so `split.method: {method}` cannot apply"
            )
        if self.split.train not in file_splits and not self.transform_from:
            raise ValueError(
                f"`input.files` has no {self.split.train!r}. To fit on another split, name it in"
                " `split.train`"
            )
        taken_from_train = set(self.split.names) - {self.split.train}
        if both := sorted(taken_from_train & set(file_splits)):
            raise ValueError(f"{both[0]!r} has files of its own, so leave it out of `split.ratios`")
        if not taken_from_train and not self.split.is_stable:
            raise ValueError("the files are split already. Give `split.ratios` to divide train")
        return self

    @property
    def shape_key(self) -> str | None:
        """The key, `group` or `windows`, that makes one record of several rows, if any."""
        return next((key for key in SHAPES if getattr(self, key)), None)

    @property
    def shape(self) -> Shape:
        """How rows become records."""
        return getattr(self, self.shape_key) if self.shape_key else Shape()

    @property
    def grouping(self) -> dict[str, dict[str, Any]]:
        """The shape as plain data, under its key."""
        shapes = {key: getattr(self, key) for key in SHAPES if getattr(self, key)}
        return {
            key: shape.model_dump(mode="json", exclude_defaults=True)
            for key, shape in shapes.items()
        }

    @property
    def labels(self) -> tuple[Label, ...]:
        """All labels, whether `label` holds a single label or a list."""
        return (self.label,) if isinstance(self.label, Label) else self.label or ()

    @property
    def targets(self) -> Targets:
        """The names under which the labels and the weight are stored."""
        names = tuple(label.column for label in self.labels)
        weight = self.weight or (SAMPLE_WEIGHT if self.sample else None)
        return Targets(names, weight, is_list=isinstance(self.label, tuple))

    @property
    def function_makes_labels(self) -> bool:
        """Whether a `preprocessing_fn` makes the labels: there are no `features` or `classes`."""
        has_classes = any(label.classes for label in self.labels)
        return bool(self.preprocessing_fn) and not (self.features or has_classes)

    @property
    def declared_features(self) -> dict[str, tuple[Op, ...]]:
        """The `features` whose ops are given, which leaves out `"*": infer`."""
        return {name: chain for name, chain in (self.features or {}).items() if chain}

    @property
    def column_filters(self) -> list[Filter]:
        """The `filters` that each look at one column."""
        return [rule for rule in self.filters if isinstance(rule, Filter)]

    @property
    def conditions(self) -> list[str]:
        """The SQL of the `where` filters."""
        return [rule.where for rule in self.filters if isinstance(rule, Where)]

    @property
    def feature_sources(self) -> dict[str, tuple[str, ...]]:
        """The columns or other features that each feature reads."""
        return {name: source_names(name, chain) for name, chain in self.declared_features.items()}

    @property
    def pretrained_ops(self) -> dict[str, Pretrained]:
        """The op of each feature that has a pretrained tokenizer."""
        last_ops = {name: chain[-1] for name, chain in self.declared_features.items()}
        return {name: op for name, op in last_ops.items() if isinstance(op, Pretrained)}

    @property
    def tokenized_texts(self) -> set[str]:
        """The columns that pretrained tokenizers read."""
        chains = self.declared_features
        return {
            column for name in self.pretrained_ops for column in source_names(name, chains[name])
        }

    def uses(self) -> Iterator[Use]:
        """Yields each mention of a column, in any section but `columns` and `drop`."""
        for name, chain in self.declared_features.items():
            keys = [column for op in chain for column in key_columns_of(op)]
            yield from uses_of(
                [*source_names(name, chain), *keys], Role.FEATURE, f"features.{name}"
            )
        sections: list[Filter | Join | Split] = [*self.column_filters, *self.join, self.split]
        for section in sections:
            yield from section.uses()
        yield from uses_of(self.targets.labels, Role.TARGET, "label")
        yield from uses_of([self.weight], Role.TARGET, "weight")
        yield from uses_of(self.carry, Role.CARRIED, "carry")
        for name, history in self.history.items():
            yield from history.uses(name)
        yield from self.shape.uses(self.shape_key or "")
        yield from uses_of(
            self.dedupe if isinstance(self.dedupe, tuple) else (), Role.DEDUPE, "dedupe"
        )
        expressions = [*self.derive.values(), *self.conditions]
        expressions += [self.sample.where] if self.sample and self.sample.where else []
        known = [*self.columns, *self.added_columns] if expressions else []
        for spelling in dict.fromkeys(name for sql in expressions for name in columns_in(sql)):
            yield Use(resolve_name(spelling, known) or spelling, Role.EXPRESSION, "derive")

    def columns_for(self, roles: Role) -> list[str]:
        """Returns the columns that have at least one of the roles."""
        return list(dict.fromkeys(use.column for use in self.uses() if use.role & roles))

    @property
    def history_tables(self) -> list[Table]:
        """The distinct tables that histories are made `from`."""
        tables = [history.table for history in self.history.values() if history.table]
        return list({table.model_dump_json(): table for table in tables}.values())

    @property
    def side_tables(self) -> list[Table]:
        """The tables of the joins, and then those of the histories."""
        return [*self.join, *self.history_tables]

    def with_table(self, table: Table, changed: Table) -> Self:
        """Returns the config with one of its `side_tables` replaced."""
        if isinstance(table, Join):
            return self.changed(
                join=tuple(changed if join is table else join for join in self.join)
            )
        history = {
            name: entry.changed(table=changed)
            for name, entry in self.history.items()
            if entry.table and entry.table.model_dump() == table.model_dump()
        }
        return self.changed(history=self.history | history)

    @property
    def joined_columns(self) -> list[str]:
        """The columns that side tables add."""
        return [name for join in self.join for name in join.added]

    @property
    def added_columns(self) -> list[str]:
        """The columns that the input's own files do not have."""
        return [*self.joined_columns, *self.history, *self.derive]

    def lineage(self, names: Iterable[str]) -> set[str]:
        """Returns the named columns, and all columns that they are derived from."""
        lineage, known = set(names), [*self.columns, *self.added_columns]
        for name in reversed(self.derive):
            if name in lineage:
                lineage |= {
                    resolve_name(source, known) or source
                    for source in columns_in(self.derive[name])
                }
        return lineage

    @property
    def label_sources(self) -> set[str]:
        """The columns that the labels read, and all columns that those are derived from."""
        columns, sources = {*self.columns, *self.added_columns}, self.feature_sources
        names = {source for name in self.targets.labels for source in sources.get(name, [name])}
        while features := {name for name in names - columns if name in sources}:
            names = names - features | {source for name in features for source in sources.pop(name)}
        return self.lineage(names)

    @property
    def example_columns(self) -> tuple[str, ...]:
        """The columns that identify an example. Rows that are equal in them are copies.

        The labels, their sources, the weight and `split.ignore` are left out. If no column remains,
        as in a table of ids and labels, the ignored columns are taken back first, then the labels'
        sources, and then all columns.
        """
        split, targets = self.split, self.targets.names
        always_left_out = {split.column} if split.names_splits else set()
        for left_out in (
            {*targets, *self.label_sources, *(split.ignore or ())},
            {*targets, *self.label_sources},
            set(targets),
        ):
            if names := tuple(
                name for name in self.columns if name not in left_out | always_left_out
            ):
                return names
        return tuple(self.columns)

    @property
    def has_own_key(self) -> bool:
        """Whether the user's `split.key` leaves out some column of the default key."""
        required = (name for name in self.example_columns if not self.columns[name].optional)
        default = self.shape.record_key or required
        key = self.split.key if self.split.goes_by_key else None
        return bool(key) and not set(default) <= set(key or ())

    @property
    def has_given_splits(self) -> bool:
        """Whether the input itself says which rows are held out, by its files or by a column."""
        return len(self.input.splits) > 1 or self.split.names_splits

    @property
    def places_by_example(self) -> bool:
        """Whether the `example_columns` are to decide the splits or the folds of rows."""
        split = self.split
        if self.shape_key or self.transform_from or (split.key and split.goes_by_key):
            return False
        if any(
            isinstance(op, Supervised) for chain in self.declared_features.values() for op in chain
        ):
            return True
        is_divided = len(split.names) > 1 if split.names else not self.input.is_split
        return is_divided and "key" in split.takes

    @property
    def infers_features(self) -> bool:
        """Whether some or all of the features are inferred from the data."""
        if self.features:
            return self.features.get(OTHER_COLUMNS) == ()
        return not (self.preprocessing_fn or self.transform_from)

    @property
    def excluded_from_inference(self) -> set[str]:
        """The columns for which no feature is inferred, since they are dropped or in use."""
        chains = self.declared_features
        read_alone = [
            source
            for name, sources in self.feature_sources.items()
            if len(sources) == 1 + len(context_columns_of(chains[name][0]))
            for source in sources
        ]
        excluded = {*self.drop, *self.declared_features, *read_alone, *self.targets.names}
        excluded |= self.label_sources
        if self.split.names_splits and self.split.column:
            excluded.add(self.split.column)
        return excluded

    def with_inferred(self, chains: Mapping[str, tuple[Op, ...]]) -> Self:
        """Returns the config with the inferred features in the place of `"*"`."""
        features: dict[str, tuple[Op, ...]] = {}
        for name, chain in (self.features or {OTHER_COLUMNS: ()}).items():
            features |= {name: chain} if chain else chains
        return self.changed(features=features or None)

    @property
    def stores_unlisted_columns(self) -> bool:
        """Whether a column that the config does not name can become a feature."""
        return self.infers_features or bool(self.preprocessing_fn)

    @property
    def needs_all_columns(self) -> bool:
        """Whether a column that the config does not name can change what is stored."""
        return self.stores_unlisted_columns or self.dedupe is True

    def with_defaults(self) -> Self:
        """Returns the config with the split's defaults filled in, so new data cannot alter them."""
        split = self.split
        if self.input.is_split and not split.ratios:
            if not split.folds:
                return self
            split = split.changed(ratios={split.train: 1.0})
        default_key = self.shape.record_key or self.example_columns
        return self.changed(split=split.with_defaults(default_key))
