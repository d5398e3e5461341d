"""Takes over from an earlier output's config what its graph depends on."""

from collections.abc import Collection, Sequence, Set

from pipeline.config import loading
from pipeline.config.input import Input
from pipeline.config.model import Config
from pipeline.errors import ConfigError
from pipeline.names import folded
from pipeline.output import layout, swap
from pipeline.planning import expressions
from pipeline.runtime import storage
from pipeline.shapes import SHAPES
from transforms.ops.base import Op
from transforms.options import suggest

_INHERITED = ("decimal", "thousands", "missing", "encoding", "quote", "width", "first_index")


class Earlier:
    """The output that `transform_from` names."""

    def __init__(self, folder: str) -> None:
        self._folder, self._manifest = folder, swap.finished(folder)
        path = storage.join(folder, layout.CONFIG)
        self.config = loading.from_yaml(storage.read(path), path)
        self._columns = expressions.all_columns(self.config)
        self._label = self._manifest.label.column if self._manifest.label else None

    def input(self, given: Input) -> Input:
        """Fills in the spellings that the new config leaves open."""
        open_keys = [key for key in _INHERITED if key not in given.model_fields_set]
        return given.model_copy(update={key: getattr(self.config.input, key) for key in open_keys})

    def named(self, options: Input) -> Input:
        """Gives a file with no header the earlier names, if it has as many columns."""
        names = list(self.config.columns)
        for choice in names, [name for name in names if name != self._label]:
            if len(choice) == len(options.names or ()):
                return options.model_copy(update={"names": tuple(choice)})
        return options

    def config_for(self, config: Config, found: Sequence[str]) -> Config:
        """Returns the config for data that has the columns `found`, with or without the label."""
        self._check_agrees(config)
        present = {folded(name) for name in found}
        columns = {
            name: one
            for name, one in self.config.columns.items()
            if folded(name) in present or one.optional
        }
        absent = self._absent(columns)
        features = self._features_without(absent, found)
        label = None if self._label in absent else self.config.label
        classes = self._manifest.features[label.column].fitted.get("classes") if label else None
        if label and classes:
            label = label.changed(classes=tuple(classes))
        grouped = config if config.grouping else self.config
        output = config.output
        if "format" not in output.model_fields_set:
            output = output.model_copy(update={"format": self.config.output.format})
        return config.changed(
            **{key: getattr(grouped, key) for key in SHAPES},
            output=output,
            columns=columns | {n: one for n, one in config.columns.items() if n not in columns},
            derive={n: sql for n, sql in self.config.derive.items() if n not in absent}
            | config.derive,
            drop=(
                *(name for name in self.config.drop if name in self._columns.keys() - absent),
                *config.drop,
            ),
            features=features or None,
            label=label,
            preprocessing_fn=self.config.preprocessing_fn,
            split=self.config.split if self._split_applies(config, columns) else config.split,
        )

    def _absent(self, present: Collection[str]) -> set[str]:
        """Returns the earlier columns that the new data lacks, and those derived from them."""
        lacking = self.config.columns.keys() - set(present)
        return {name for name, column in self._columns.items() if column.lineage & lacking}

    def _features_without(
        self, absent: Set[str], found: Sequence[str]
    ) -> dict[str, tuple[Op, ...]]:
        """Leaves out what depends on an absent label. Any other feature needs its columns."""
        features = {}
        for name, chain in self.config.declared_features.items():
            read = [self._columns[one] for one in self._manifest.features[name].columns]
            lineage = frozenset().union(*(column.lineage for column in read))
            if self._label in lineage & absent:
                continue
            for needed in sorted(lineage & absent & self.config.columns.keys()):
                raise ConfigError(
                    f"The graph needs the column {needed!r}. {suggest(needed, found)}"
                )
            features[name] = chain
        return features

    def _check_agrees(self, config: Config) -> None:
        given, earlier = config.model_dump(), self.config.model_dump()
        for key in "features", "preprocessing_fn":
            if given[key] and given[key] != earlier[key]:
                raise ConfigError(f"`{key}` differs from that of {self._folder}. Leave it out.")
        for name, sql in config.derive.items():
            if self.config.derive.get(name, sql) != sql:
                raise ConfigError(
                    f"`derive.{name}` differs from that of {self._folder}. Leave it out."
                )

    def _split_applies(self, config: Config, columns: Collection[str]) -> bool:
        """The earlier key keeps each row that both inputs have in the split that it was in."""
        split = self.config.split
        if (
            config.input.is_split
            or self.config.input.is_split
            or "split" in config.model_fields_set
        ):
            return False
        if self.config.shape.gathers == "after_split" and config.shape.gathers != "after_split":
            return True  # The shape is taken over, and allows no other split.
        return split.is_stable and set(split.key or ()) <= set(columns)
