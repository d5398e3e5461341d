"""The base of every block of settings, and the hint for a misspelt name."""

import difflib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Self

import pydantic


def as_list(value: Any) -> Any:
    """Lets a config give one string where a list of them is expected."""
    return [value] if isinstance(value, str) else value


Names = Annotated[tuple[str, ...], pydantic.BeforeValidator(as_list)]


@dataclass(frozen=True, eq=False)
class OneOf:
    """A validator that accepts only the keys that a table has when the config is read."""

    table: Collection[str]

    def __call__(self, name: str) -> str:
        if name not in self.table:
            raise ValueError(f"unknown value {name!r}. {suggest(name, self.table)}")
        return name


def one_of(table: Collection[str]) -> pydantic.AfterValidator:
    """Makes a field take only the keys of a table."""
    return pydantic.AfterValidator(OneOf(table))


def resolve_name(name: str, known: Iterable[str]) -> str | None:
    """Returns the known name that a name in SQL refers to, or None.

    An exact match wins. Otherwise the name must match exactly one known name, ignoring case.
    """
    matches = [candidate for candidate in known if candidate.casefold() == name.casefold()]
    return name if name in matches else matches[0] if len(matches) == 1 else None


def suggest(name: str, known: Iterable[str]) -> str:
    """Returns a sentence with the known name nearest to `name`, or else with the first few."""
    spellings = {choice.casefold(): choice for choice in known}
    if nearest := difflib.get_close_matches(name.casefold(), spellings, n=1):
        return f"Did you mean {spellings[nearest[0]]!r}?"
    choices = [repr(choice[:40]) for choice in spellings.values()]
    return f"Choose from {', '.join(choices[:20])}{', ...' if len(choices) > 20 else '.'}"


class Options(pydantic.BaseModel):
    """Immutable settings that refuse an unknown key and name the nearest one."""

    model_config = pydantic.ConfigDict(
        frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields and key not in cls.config_keys():
                raise ValueError(f"unknown key {key!r}. {suggest(str(key), cls.config_keys())}")
        return data

    @classmethod
    def config_keys(cls) -> list[str]:
        """Returns the keys as the config spells them. A field cannot be named as `class` is."""
        return [field.alias or name for name, field in cls.model_fields.items()]

    def changed(self, **changes: Any) -> Self:
        """Returns a copy with some fields replaced. They are not checked again."""
        return self.model_copy(update=changes)
