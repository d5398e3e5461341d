"""The base of all split methods: the config's `split`, and a rank for each row.

Rows are ordered by rank, and each split takes one range of the ranks.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Literal, Self

import pyarrow as pa
import pydantic

from pipeline.config.uses import Role, Use, uses_of
from transforms.columns.arrays import Ints
from transforms.columns.raw_column import RawColumn
from transforms.options import Names, Options

DEFAULT_RATIOS = {"train": 0.8, "eval": 0.1, "test": 0.1}
DEFAULT_RATIOS_WITH_FOLDS = {"train": 0.9, "test": 0.1}
HELD_OUT = "eval"
"""The split that one of train's `folds` becomes."""
PAST = "~past"
"""Stands for a split in the rows that only feed histories and windows. It sorts after any name."""
MAX_SPLITS, MAX_FOLDS = 100, 100
PAST_ALL = 2**64 - 1
"""The boundary of a split that gets no rows."""


_RESERVED = {"transform_fn", "transformed_metadata", "metadata", "serving", "rejected"}

ParseValues = Callable[[Iterable[object]], pa.Array]
"""Parses values from the config, such as `cuts`, as if they were cells of the deciding column."""


def check_names(names: Iterable[str]) -> None:
    """Raises a ValueError unless each name can be a folder of its own in the output."""
    seen: dict[str, str] = {}
    for name in names:
        if not re.fullmatch(r"\w[\w-]{0,63}", name) or name.casefold() in _RESERVED:
            raise ValueError(
                f"{name[:80]!r} cannot name a split. Use up to 64 letters, digits, _ and -,"
                f" and none of {', '.join(sorted(_RESERVED))}"
            )
        if seen.setdefault(name.casefold(), name) != name:
            raise ValueError(
                f"the splits {seen[name.casefold()]!r} and {name!r} differ only in case"
            )
    if len(seen) > MAX_SPLITS:
        raise ValueError(f"there are more than {MAX_SPLITS} splits")


class Split(Options):
    """How rows get their split. Of files already split, `ratios` divides those of `train`.

    Unless a method says otherwise, a row's rank is drawn from a hash of its `key`, and the job
    finds the boundaries that give the `ratios` exactly.

    Attributes:
        takes: Which of `ratios`, `key`, `column`, `cuts` and `folds` have an effect.
        needs_column: Whether `column` must be given.
        is_stable: Whether a row's split depends only on its key, so that no row moves as the data
            grows.
        has_strata: Whether `place` gives a `stratum`. Each stratum is divided separately.
        is_chronological: Whether each split's rows come after those of the splits before it.
        names_splits: Whether the `column` holds the splits' names, and so is no part of the row.
        divides_keys: Whether the rows of each `key` are divided among the splits, in the order of
            the `column`. Such a method has `splits_within_keys`, and no ranks.
        histogram_bits: How many of a rank's high bits choose its bin, in the histogram that first
            narrows down the boundaries.
        method: How rows are divided.
        ratios: The share of each split, under any names. By default train gets 0.8, and eval and
            test 0.1 each. Of files that are split already, it divides train's.
        key: The columns whose rows must stay together. By default they are all but the labels, the
            columns that those are derived from, the weight, and those under `ignore`. For `last`,
            they are the columns whose rows are divided.
        ignore: The columns in which copies of a row may differ. By default they are the ids that
            are unique to their row, and the partition folders.
        copies: With `apart`, equal rows are separate observations, and each is placed by itself. A
            `key` of your own still keeps its rows together.
        seed: Another seed draws another split.
        column: The column that `time`, `last`, `column` or `stratified` goes by. For `stratified`
            the default is the label.
        cuts: For `time`, in place of `ratios`: when each later split starts, as in `{test:
            2024-06-01}`. With `{test: -7d}` it has the last seven days, up to the latest row.
        folds: Into how many folds to divide train.
        fold: Which of the folds becomes eval, counting from 0.
        train: The name of the split to fit on.
    """

    takes: ClassVar[tuple[str, ...]] = ("ratios", "key", "folds")
    needs_column: ClassVar[bool] = False
    is_stable: ClassVar[bool] = False
    has_strata: ClassVar[bool] = False
    is_chronological: ClassVar[bool] = False
    names_splits: ClassVar[bool] = False
    divides_keys: ClassVar[bool] = False
    histogram_bits: ClassVar[int] = 10

    method: str = "hash"
    ratios: dict[str, pydantic.NonNegativeFloat] | None = None
    key: Names | None = pydantic.Field(None, min_length=1)
    ignore: Names | None = None
    copies: Literal["together", "apart"] = "together"
    seed: pydantic.NonNegativeInt = pydantic.Field(0, lt=2**63)
    column: str | None = None
    cuts: dict[str, int | float | str] | None = None
    folds: int | None = pydantic.Field(None, ge=2, le=MAX_FOLDS)
    fold: pydantic.NonNegativeInt | None = None
    train: str = "train"

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        check_names([self.train, *(self.ratios or ()), *(self.cuts or ())])
        if self.ratios is not None:
            total = sum(self.ratios.values())
            if not math.isclose(total, 1, abs_tol=1e-6):
                raise ValueError(f"`ratios` must add up to 1, not {total:g}")
            if not self.ratios.get(self.train):
                raise ValueError(
                    f"`ratios` gives no rows to {self.train!r}. To fit on another split, name it"
                    " in `split.train`"
                )
        if self.needs_column and not self.column:
            raise ValueError(f"the method {self.method} needs a `column`")
        if self.cuts and self.ratios:
            raise ValueError("give `cuts` or `ratios`, not both")
        for key in "key", "cuts", "column", "ratios", "folds":
            if getattr(self, key) and key not in self.takes:
                raise ValueError(f"`{key}` has no effect with the method {self.method}")
        return self

    @pydantic.model_validator(mode="after")
    def _check_folds(self) -> Self:
        if (self.folds is None) != (self.fold is None):
            raise ValueError(f"`folds` goes with `fold`, which says which of them is {HELD_OUT}")
        if self.folds and (self.fold or 0) >= self.folds:
            raise ValueError(f"`fold` counts from 0, so the last of the folds is {self.folds - 1}")
        if self.folds and HELD_OUT in (self.train, *(self.ratios or ())):
            raise ValueError(f"one of the `folds` is {HELD_OUT}, so no other split can be")
        return self

    @property
    def goes_by_time(self) -> bool:
        """Whether `column` puts rows in order, either all rows or the rows of each key."""
        return self.is_chronological or self.divides_keys

    @property
    def goes_by_key(self) -> bool:
        """Whether a row's rank is drawn from its `key`. If not, `place` gives it."""
        return "key" in self.takes and not self.divides_keys

    def uses(self) -> Iterator[Use]:
        """Yields the columns that the split reads."""
        key_role = Role.SPLIT_KEY | Role.KEY if self.divides_keys else Role.SPLIT_KEY
        column_role = Role.SPLIT_COLUMN | Role.TIME if self.goes_by_time else Role.SPLIT_COLUMN
        yield from uses_of(self.key, key_role, "split.key")
        yield from uses_of(self.ignore, Role.IGNORED, "split.ignore")
        yield from uses_of([self.column], column_role, "split.column")

    @property
    def ranges(self) -> list[tuple[str, float]]:
        """The split and the share of each range of ranks. Train's ranges come first.

        Each fold is a range, so that the boundaries are the same whichever fold is held out.
        """
        ratios = {name: ratio for name, ratio in (self.ratios or {}).items() if ratio}
        if not (ratios or self.folds):
            return []
        folds, train = self.folds or 1, ratios.pop(self.train, 1.0)
        names = [HELD_OUT if fold == self.fold else self.train for fold in range(folds)]
        return [*((name, train / folds) for name in names), *ratios.items()]

    @property
    def shares(self) -> dict[str, float]:
        """The share of each split that `ratios` and `folds` ask for. Train comes first."""
        shares: dict[str, float] = {}
        for name, share in sorted(self.ranges, key=lambda pair: pair[0] != self.train):
            shares[name] = shares.get(name, 0) + share
        return shares

    @property
    def names(self) -> list[str]:
        """The names of the splits, or an empty list if the config does not give them."""
        return [self.train, *self.cuts] if self.cuts else list(self.shares)

    @property
    def is_repeatable(self) -> bool:
        """Whether a row's split depends only on that row, and so is the same in other data."""
        return self.is_stable or self.names_splits or bool(self.cuts and not self.counts_back)

    @property
    def counts_back(self) -> bool:
        """Whether the boundaries are `counted_back` from the highest rank."""
        return False

    def counted_back(self, highest_rank: int, zone: str | None = None) -> list[tuple[str, int]]:
        """Returns each range's split and lowest rank, given the zone of the deciding column."""
        raise NotImplementedError

    def keeps_train_of(self, before: "Split", parse: ParseValues) -> bool:
        """Whether no row that another split has put into train is held out, as the data grows."""
        if self.goes_by_key and not self.is_stable:
            return False
        return self.model_dump(exclude={"ignore"}) == before.model_dump(exclude={"ignore"})

    def with_defaults(self, default_key: Sequence[str]) -> Self:
        """Returns the split with its defaults filled in, so that new data cannot alter them."""
        changes: dict[str, Any] = {}
        if "ratios" in self.takes and not (self.ratios or self.cuts):
            defaults = DEFAULT_RATIOS_WITH_FOLDS if self.folds else DEFAULT_RATIOS
            renamed = {"train": self.train}
            changes["ratios"] = {renamed.get(name, name): ratio for name, ratio in defaults.items()}
        if self.goes_by_key and not self.key:
            changes["key"] = tuple(default_key)
        return self.changed(**changes)

    def deciding_column(self, label: str | None) -> str | None:
        """Returns the column that `place` reads, and that no row may lack."""
        return self.column

    def check(self, column: RawColumn | None, parse: ParseValues) -> None:
        """Raises a ValueError if the deciding column does not suit the method."""

    def place(self, values: pa.Array, column: RawColumn) -> dict[str, Any]:
        """Returns the `rank`, `stratum` or `split` of rows, given their deciding column."""
        return {}

    def fixed_boundaries(self, parse: ParseValues) -> list[tuple[str, int]] | None:
        """Returns each range's split and lowest rank, or None if they depend on the data.

        The ranks rise from 0.
        """
        return None

    def splits_within_keys(self, rows_before: Ints, rows_of_key: Ints) -> Ints:
        """Returns each row's index into `names`, given its position among the rows of its key."""
        raise NotImplementedError

    def skewed_columns(self) -> set[str]:
        """Returns the columns, beside the key, whose values differ between splits by design."""
        return {self.column} if self.column else set()
