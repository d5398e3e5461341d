"""The whole config."""

from typing import Annotated, Any, Literal, Self

import pydantic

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
    format: Literal["example"] = "example"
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
    output: Output = pydantic.Field(default_factory=Output)
    seed: pydantic.NonNegativeInt = pydantic.Field(0, lt=2**63)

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
        return names + list(self.dedupe if isinstance(self.dedupe, tuple) else ())

    def changed(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)
