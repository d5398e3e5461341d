"""The base of every block of settings, and the hint for a misspelt name."""

import difflib
from collections.abc import Iterable
from typing import Any

import pydantic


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
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggest(str(key), cls.model_fields)}")
        return data
