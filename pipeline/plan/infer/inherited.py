"""Inherits from a base output's config the settings that its graph depends on."""

import functools
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from typing import Any

from pipeline.config.checks import Checks
from pipeline.config.history import History, history_split
from pipeline.config.input import Input
from pipeline.config.join import Join
from pipeline.config.model import Config
from pipeline.config.shapes import SHAPES
from pipeline.config.splits import parse_split
from pipeline.config.splits.base import Split
from pipeline.config.uses import Role
from pipeline.errors import ConfigError
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.plan import expressions
from pipeline.plan.base_output import BaseOutput
from pipeline.plan.infer import inherited_rules
from pipeline.rows.column_names import folded
from transforms.ops.base import Op
from transforms.options import suggest

_INHERITED = ("decimal", "thousands", "missing", "encoding", "quote", "width", "first_index")
_INHERITED_BY_INPUT = (*_INHERITED, "max_rejected", "drawn_on", "class_names")
_SET_BY_TOKENIZERS = (
    "revision",
    "in_graph",
    "truncation_side",
    "system",
    "tools",
    "is_split_into_words",
)
_INHERITED_BY_JOINS = (*_INHERITED, "as_of", "within", "unmatched", "serving")


def inherited_input(given: Input, base: BaseOutput) -> Input:
    """Fills in the spellings of cells that a new config leaves open."""
    open_keys = [key for key in _INHERITED_BY_INPUT if key not in given.model_fields_set]
    return given.changed(**{key: getattr(base.config.input, key) for key in open_keys})


def with_optional(earlier: Config, given: Config) -> Config:
    """Returns an earlier config, in which each column is optional that a new config makes so."""
    optional = {name for name, column in given.columns.items() if column.optional}
    return earlier.changed(
        columns={
            name: column.changed(optional=True) if name in optional else column
            for name, column in earlier.columns.items()
        }
    )


def _with_new_paths(earlier: Config, given: Config) -> Config:
    """New images may lie elsewhere. In a folder of images, each cell is a whole path."""
    paths = {name: column.path for name, column in given.columns.items() if column.path}
    if given.input.format == "images":
        paths = {name: "{}" for name, column in earlier.columns.items() if column.path}
    moved = {
        name: earlier.columns[name].changed(path=path)
        for name, path in paths.items()
        if name in earlier.columns
    }
    return earlier.changed(columns=earlier.columns | moved) if moved else earlier


class InheritedConfig:
    """Makes a config for new data, which may lack labels, from the config of a base output."""

    def __init__(self, base: BaseOutput) -> None:
        self._base, self._folder = base, base.folder
        self._manifest, self.config = base.manifest, base.config
        self._columns = expressions.all_columns(self.config)
        self._labels = {label.feature: label.column for label in self._manifest.labels}

    def named(self, options: Input) -> Input:
        """Gives a file with no header the base output's column names, if the counts match.

        A folder of images gets the name of the base output's column of images.
        """
        images = [name for name, column in self.config.columns.items() if column.type == "image"]
        if options.format == "images" and len(images) == 1:
            return options.changed(names=tuple(images))
        names = list(self.config.columns)
        for candidate_names in (
            names,
            [name for name in names if name not in self._training_columns],
        ):
            if len(candidate_names) == len(options.names or ()):
                return options.model_copy(update={"names": tuple(candidate_names)})
        return options

    def config_for(self, config: Config, file_columns: Sequence[str]) -> Config:
        """Returns the config for data that has `file_columns`, with or without labels."""
        self._check_agrees(config)
        present, earlier = set(map(folded, file_columns)), with_optional(self.config, config)
        earlier = _with_new_paths(earlier, config)
        may_lack_labels = config.scores and not self.config.shape.serves_label_column
        unknown_ahead = self._unknown_ahead if config.scores else set()
        in_files = [
            name
            for name, column in earlier.columns.items()
            if folded(name) in present
            or column.optional
            or (may_lack_labels and name in self._training_columns)
            or name in unknown_ahead
        ]
        joins = self._joins(config.join)
        joined = [name for join in joins for name in join.added]
        absent = self._absent([*in_files, *joined])
        if config.scores and self.config.shape.serves_label_column:
            for name in sorted(self._lineage(self._labels.values()) & absent)[:1]:
                raise ConfigError(
                    f"A forecast is made of the earlier values of {name!r}, and the input lacks"
                    " that column. Give the rows up to the last whose value is known."
                )
        features = self._features_without(absent, file_columns)
        labels = [
            self._base.with_classes(label)
            for label in self.config.labels
            if self._labels[label.column] not in absent
        ]
        # Where some rows lack the labels, the past may have them, for histories and filters.
        is_unlabelled = may_lack_labels or bool(config.past or absent & self._training_columns)
        unlabelled = self._training_columns if is_unlabelled else set()
        unlabelled = unlabelled | unknown_ahead
        columns = {
            name: column.changed(optional=True) if name in unlabelled else column
            for name, column in earlier.columns.items()
            if name in in_files or name in unlabelled
        }
        unknown = self._absent([*columns, *joined])
        kept = self._columns.keys() - unknown
        rules = inherited_rules.of(config, self.config, self._lineage, unknown, unlabelled)
        checks = self.config.checks
        checks = Checks(allow=checks.allow) if config.scores else checks
        shape_config = config if config.grouping else self.config
        has_own_sample = "sample" in config.model_fields_set or not labels
        sample = config.sample if has_own_sample else self.config.sample
        output = config.output
        if "format" not in output.model_fields_set:
            output = output.model_copy(update={"format": self.config.output.format})
        return config.changed(
            **{key: getattr(shape_config, key) for key in SHAPES},
            output=output,
            columns=columns
            | {name: column for name, column in config.columns.items() if name not in columns},
            join=joins,
            history=self._histories(config),
            derive={name: sql for name, sql in self.config.derive.items() if name in kept}
            | config.derive,
            drop=(
                *(name for name in self.config.drop if name in kept),
                *config.drop,
            ),
            features=features or None,
            label=tuple(labels)
            if labels and self.config.targets.is_list
            else next(iter(labels), None),
            weight=self.config.weight
            if labels and not config.scores and self.config.weight not in absent
            else None,
            preprocessing_fn=self.config.preprocessing_fn,
            split=self._split(config, in_files),
            carry=self._ids(in_files) if config.scores and config.carry is None else config.carry,
            sample=None if config.scores else sample,
            past=config.past if self.needs_past else None,
            checks=config.checks.over(checks),
            **rules,
        )

    @property
    def needs_past(self) -> bool:
        """Whether the graph's inputs depend on earlier rows."""
        is_remembered = any(not history.table for history in self.config.history.values())
        return is_remembered or self.config.shape.shares_rows

    def on_split(self, config: Config, file_columns: Sequence[str]) -> Iterator[Finding]:
        """Yields a stop if new data would be split anew, and a held-out row could be in train."""
        present = set(map(folded, file_columns))
        columns = [name for name in self.config.columns if folded(name) in present]
        is_chosen = config.scores or config.input.is_split or "split" in config.model_fields_set
        if is_chosen or self._repeats_split(columns):
            return
        patterns = [pattern for *_, pattern in config.input.patterns]
        earlier = self.config.split
        split = earlier if self._has_split_columns(columns) else self._split(config, columns)
        cause = "all its rows" if split is earlier else "a column that the new data lacks"
        remedy = " Fixed times in `split.cuts` would apply again." * split.is_chronological
        own_split = split.model_dump(mode="json", exclude_defaults=True) | {"method": split.method}
        yield Finding(
            "unrepeatable_split",
            f"The split of {self._folder} depends on {cause}, so a row that was held out there"
            f" could now be in train.{remedy}",
            {
                "To keep all rows together": advice.setting(
                    "input", {"files": {"scored": patterns}}
                ),
                "To draw a new split": advice.setting("split", own_split),
            },
        )

    def _ids(self, columns: Collection[str]) -> tuple[str, ...]:
        """Returns the columns that tell a caller which row or record an answer is for."""
        shape = self.config.shape
        ids = [name for name in self.config.split.ignore or () if name in columns]
        return tuple(shape.placing_columns if shape.shares_rows else shape.record_key or ids)

    @functools.cached_property
    def _training_columns(self) -> set[str]:
        """The columns of the files that only the labels and the weight need."""
        features = self._manifest.features
        served = [
            name for feature in features.values() if not feature.targets for name in feature.columns
        ]
        trained = [*self._labels.values(), *filter(None, [self.config.weight])]
        return self._lineage(trained) - self._lineage(served) | set(self._labels.values())

    @property
    def _unknown_ahead(self) -> set[str]:
        """The columns of the files that the rows of a forecast's horizon may lack."""
        config = self.config
        if not (config.windows and config.windows.known):
            return set()
        placing = config.columns_for(Role.PLACING | Role.CONTEXT | Role.KEY | Role.TIME)
        return config.columns.keys() - self._lineage([*config.windows.known, *placing])

    def _joins(self, given: Sequence[Join]) -> tuple[Join, ...]:
        """Returns the joins for the new data, which may come with newer side tables.

        A side table that only training needs, such as a table of labels, is joined only if given.
        """
        earlier = list(self.config.join)
        if len(given) != len(earlier):
            earlier = [join for join in earlier if not self._is_for_training(join)]
        if not given:
            return tuple(earlier)
        if len(given) != len(earlier):
            raise ConfigError(
                f"`join` must list the {len(self.config.join)} side tables of {self._folder} in the"
                " same order, or be left out."
            )
        return tuple(
            new.changed(
                **{
                    key: getattr(old, key)
                    for key in _INHERITED_BY_JOINS
                    if key not in new.model_fields_set
                },
                columns=old.columns,
                prefix=old.prefix,
            )
            for new, old in zip(given, earlier, strict=True)
        )

    def _histories(self, config: Config) -> dict[str, History]:
        """Returns the earlier histories. The new config may name newer files under `from`."""
        histories = dict(self.config.history)
        for name, history in config.history.items():
            if (new := history.table) and (old := histories[name].table):
                inherited = {key: getattr(old, key) for key in {*_INHERITED} - new.model_fields_set}
                table = new.changed(**inherited, columns=old.columns)
                histories[name] = histories[name].changed(table=table)
        return histories

    def _is_for_training(self, join: Join) -> bool:
        config = self.config
        added = {
            name for name, side_name in join.added.items() if side_name not in join.pairs.values()
        }
        placing = self._lineage(config.columns_for(Role.KEY | Role.TIME | Role.REMEMBERED))
        return bool(added) and added <= self._training_columns - placing

    def _lineage(self, names: Iterable[str]) -> set[str]:
        return {ancestor for name in names for ancestor in self._columns[name].lineage}

    def _absent(self, present: Collection[str]) -> set[str]:
        """Returns the base output's columns that the new data lacks, or that derive from these."""
        lacking = {*self.config.columns, *self.config.joined_columns} - set(present)
        return {name for name, column in self._columns.items() if column.lineage & lacking}

    def _features_without(
        self, absent: Set[str], file_columns: Sequence[str]
    ) -> dict[str, tuple[Op, ...]]:
        """Returns the features that do not depend on an absent label.

        Raises a ConfigError if one of these features needs an absent column.
        """
        features = {}
        for name, chain in self.config.declared_features.items():
            lineage = self._lineage(self._manifest.features[name].columns)
            if absent & lineage & set(self._labels.values()):
                continue
            for needed in sorted(lineage & absent & self.config.columns.keys()):
                raise ConfigError(
                    f"The graph needs the column {needed!r}. {suggest(needed, file_columns)}"
                )
            features[name] = chain
        return features

    def _check_agrees(self, config: Config) -> None:
        given, earlier = config.model_dump(), self.config.model_dump()
        for key in "features", "preprocessing_fn", "history":
            if given[key] and _without_filled_in(given[key]) != _without_filled_in(earlier[key]):
                raise ConfigError(f"`{key}` differs from that of {self._folder}. Leave it out.")
        for name, sql in config.derive.items():
            if self.config.derive.get(name, sql) != sql:
                raise ConfigError(
                    f"`derive.{name}` differs from that of {self._folder}. Leave it out."
                )

    def _split(self, config: Config, columns: Collection[str]) -> Split:
        """Returns the earlier split if it applies, and else the default for the earlier config."""
        earlier = self.config.split
        is_chosen = config.input.is_split or "split" in config.model_fields_set
        if config.scores or (not is_chosen and self._has_one_split):
            split = parse_split({"train": earlier.train, "ratios": {earlier.train: 1}})
        elif not is_chosen and self._repeats_split(columns):
            split = earlier
        elif config.grouping:
            split = config.split
        else:
            given, is_split = config.split.model_dump(exclude_unset=True), config.input.is_split
            given = self.config.shape.split_settings(given, files_are_split=is_split)
            histories = self.config.model_dump()["history"]
            split = parse_split(history_split(given, histories, files_are_split=is_split))
        ignored = tuple(name for name in earlier.ignore or () if name in columns) or None
        return split if config.split.ignore is not None else split.changed(ignore=ignored)

    @property
    def _has_one_split(self) -> bool:
        return len(self._manifest.splits) == 1 and not self.config.split.names_splits

    def _repeats_split(self, columns: Collection[str]) -> bool:
        """Whether each row of new data would get the split that the base output would give it."""
        is_repeatable = self.config.split.is_repeatable and self._has_split_columns(columns)
        return self._has_one_split or is_repeatable

    def _has_split_columns(self, columns: Collection[str]) -> bool:
        """Whether new data has all that the earlier split was decided by."""
        split, config = self.config.split, self.config
        deciding = config.lineage(filter(None, [*(split.key or ()), split.column]))
        lacking = {name for name in deciding & config.columns.keys() if name not in columns}
        return not config.input.is_split and all(config.columns[name].optional for name in lacking)


def _without_filled_in(section: Any) -> Any:
    """Returns a config section without the options that a build fills in.

    An output's config has these options even if the user's config left them out.
    """
    if isinstance(section, tuple):
        return [
            {
                key: value
                for key, value in op.items()
                if key not in _SET_BY_TOKENIZERS and value != ()
            }
            for op in section
        ]
    if isinstance(section, dict):
        return {
            name: _without_filled_in(entry)
            if isinstance(entry, tuple)
            else entry | {"wide": None, "from": bool(entry["from"])}
            for name, entry in section.items()
        }
    return section
