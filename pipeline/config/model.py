"""The whole config."""

from typing import Annotated, Any, Literal, Self

import pydantic

from pipeline.config.grouping import Group, Windows
from pipeline.config.input import MAX_COLUMNS, Column, Input, Names, Spellings
from pipeline.config.split import Split, check_names
from transforms.ops import parse_op
from transforms.ops.base import Op
from transforms.options import Options


def _chain(value: Any) -> tuple[Op, ...]:
    return tuple(map(parse_op, value if isinstance(value, list | tuple) and value else [value]))


Chain = Annotated[tuple[pydantic.SerializeAsAny[Op], ...], pydantic.BeforeValidator(_chain)]


class Label(Options):
    column: str
    classes: Spellings | None = pydantic.Field(None, min_length=1)
    ordered: bool = False

    @pydantic.model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        return {"column": data} if isinstance(data, str | int) else data

    @pydantic.model_validator(mode="after")
    def _check_classes(self) -> Self:
        if self.classes and len(set(self.classes)) < len(self.classes):
            raise ValueError("`classes` lists a class twice")
        return self


class Filter(Options):
    """Conditions that a row must meet. A missing value meets all but `required` and lengths."""

    column: str
    min: int | float | str | None = None
    max: int | float | str | None = None
    one_of: Spellings | None = None
    none_of: Spellings | None = None
    required: bool = False
    min_length: pydantic.NonNegativeInt | None = None
    max_length: pydantic.NonNegativeInt | None = None
    max_ratio: float | None = pydantic.Field(None, ge=1)
    to: str | None = None
    unit: Literal["words", "chars"] = "words"

    @property
    def measures_text(self) -> bool:
        return (self.min_length, self.max_length, self.max_ratio) != (None, None, None)

    @pydantic.model_validator(mode="after")
    def _check_conditions(self) -> Self:
        if bool(self.max_ratio) != bool(self.to):
            raise ValueError("`max_ratio` and `to` go together")
        if len(self.model_dump(exclude_defaults=True)) == 1:
            raise ValueError("a filter needs a condition, such as `min`, `one_of` or `required`")
        return self


class Output(Options):
    format: Literal["example", "sequence_example", "elwc"] = "example"
    num_shards: int | None = pydantic.Field(None, ge=1, le=99_999)
    compression: Literal["gzip"] | None = None
    shuffle: bool = True


class Config(Options):
    input: Input = pydantic.Field(default_factory=Input)
    columns: dict[str, Column] = pydantic.Field({}, max_length=MAX_COLUMNS)
    label: Label | None = None
    features: dict[str, Chain] | None = pydantic.Field(None, min_length=1)
    preprocessing_fn: str | None = pydantic.Field(None, pattern=r"^.+:\w+$")
    transform_from: str | None = None
    filters: tuple[Filter, ...] = ()
    dedupe: bool | Names = False
    split: Split = pydantic.Field(default_factory=Split)
    group: Group | None = None
    windows: Windows | None = None
    output: Output = pydantic.Field(default_factory=Output)
    seed: pydantic.NonNegativeInt = pydantic.Field(0, lt=2**63)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _split_windows_by_time(cls, data: Any) -> Any:
        windows, split = data.get("windows"), data.get("split") or {}
        if not (isinstance(windows, dict) and isinstance(split, dict)) or "key" in split:
            return data
        is_split = isinstance(data.get("input"), dict) and isinstance(
            data["input"].get("files"), dict
        )
        if (is_split and not split) or split.get("method", "time") != "time":
            return data
        order = windows.get("order_by") or "order_by"
        column = order[0] if isinstance(order, list | tuple) else order
        return {**data, "split": {"method": "time", "column": column, **split}}

    @pydantic.model_validator(mode="after")
    def _check_grouping(self) -> Self:
        if self.group and self.windows:
            raise ValueError("give `group` or `windows`, not both")
        if self.output.format == "elwc" and not (self.group or self.transform_from):
            raise ValueError("the format elwc needs a `group`, such as {by: qid}")
        if (windows := self.windows) and (
            self.split.ratios or self.split.cuts or not self.input.is_split
        ):
            by_time = self.split.method == "time" and self.split.column == windows.order_by[0]
            by_series = self.split.key and set(self.split.key) <= set(windows.series)
            if not (by_time or by_series or self.split.method == "column"):
                raise ValueError(
                    "`windows` overlap, so split them by the time of `order_by`, by a `key` of"
                    " `series`, or by a column"
                )
        return self

    @pydantic.model_validator(mode="after")
    def _check_function(self) -> Self:
        if self.preprocessing_fn and (self.features or (self.label and self.label.classes)):
            raise ValueError("`preprocessing_fn` takes the place of `features` and `label.classes`")
        return self

    @pydantic.model_validator(mode="after")
    def _check_given_splits(self) -> Self:
        if not (files := self.input.splits):
            return self
        check_names([*files, *self.split.shares, *(self.split.cuts or ())])
        if self.split.method == "column":
            raise ValueError("the files are split already, so `split.method: column` cannot apply")
        if self.split.train not in files and not self.transform_from:
            raise ValueError(
                f"`input.files` has no {self.split.train!r}. To fit on another split, name it in"
                " `split.train`"
            )
        carved = {*self.split.shares, *(self.split.cuts or ())} - {self.split.train}
        if both := sorted(carved & set(files)):
            raise ValueError(f"{both[0]!r} has files of its own, and `split` carves it out too")
        if not carved and self.split.method != "hash":
            raise ValueError("the files are split already. Give `split.ratios` to divide train")
        return self

    @property
    def grouping(self) -> Group | Windows | None:
        return self.group or self.windows

    @property
    def grouping_columns(self) -> list[str]:
        """The columns that say which record a row belongs to, and where in it."""
        return [*self.grouping.by, *self.grouping.order_by] if self.grouping else []

    @property
    def context_columns(self) -> list[str]:
        """The columns that have one value for all rows of a record."""
        return [*self.grouping.by, *self.grouping.context] if self.grouping else []

    @property
    def chains_by_column(self) -> list[tuple[str, tuple[Op, ...]]]:
        """Each feature's chain, once for each column or other feature that it reads."""
        return [
            (source, chain)
            for name, chain in (self.features or {}).items()
            for source in getattr(chain[0], "columns", None)
            or [next((op.column for op in chain if op.column), name)]
        ]

    @property
    def used_columns(self) -> list[str]:
        """The names by which any section but `columns` refers to a column."""
        names = [name for name, _ in self.chains_by_column] + [one.column for one in self.filters]
        names += [self.label.column] if self.label else []
        names += [self.split.column] if self.split.column else []
        names += [*self.grouping_columns, *self.context_columns]
        return names + list(self.dedupe if isinstance(self.dedupe, tuple) else ())

    def changed(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)
