"""The config's `split`."""

import math
import re
from collections.abc import Iterable
from typing import Literal, Self

import pydantic

from pipeline.config.input import Names
from transforms.options import Options

DEFAULT_RATIOS = {"train": 0.8, "eval": 0.1, "test": 0.1}
MAX_SPLITS = 100

_RESERVED = {"transform_fn", "transformed_metadata", "metadata", "serving", "rejected"}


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
    """How rows get their split. Of files already split, `ratios` divides those of `train`."""

    method: Literal["hash", "random", "stratified", "time", "column"] = "hash"
    ratios: dict[str, pydantic.NonNegativeFloat] | None = None
    key: Names | None = pydantic.Field(None, min_length=1)
    seed: pydantic.NonNegativeInt = pydantic.Field(0, lt=2**63)
    column: str | None = None
    cuts: dict[str, float | str] | None = None
    train: str = "train"

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        check_names([self.train, *(self.ratios or ()), *(self.cuts or ())])
        if self.ratios is not None:
            if not math.isclose(total := sum(self.ratios.values()), 1, abs_tol=1e-6):
                raise ValueError(f"`ratios` must add up to 1, not {total:g}")
            if not self.ratios.get(self.train):
                raise ValueError(
                    f"`ratios` gives no rows to {self.train!r}. To fit on another split, name it"
                    " in `split.train`"
                )
        if self.method in ("time", "column") and not self.column:
            raise ValueError(f"the method {self.method} needs a `column`")
        if self.cuts and self.ratios:
            raise ValueError("give `cuts` or `ratios`, not both")
        takes = {
            "key": ("hash",),
            "cuts": ("time",),
            "column": ("stratified", "time", "column"),
            "ratios": ("hash", "random", "stratified", "time"),
        }
        for key, methods in takes.items():
            if getattr(self, key) and self.method not in methods:
                raise ValueError(f"`{key}` has no effect with the method {self.method}")
        return self

    @property
    def shares(self) -> dict[str, float]:
        """The splits that `ratios` asks for. Train comes first, and the rest keep their order."""
        ratios = {name: ratio for name, ratio in (self.ratios or {}).items() if ratio}
        return dict(sorted(ratios.items(), key=lambda item: item[0] != self.train))
