"""SQL in a config. Its syntax is checked here, and its types once the columns' types are known."""

from typing import Annotated

import pydantic


def columns_in(sql: str) -> tuple[str, ...]:
    """Returns the names that an expression reads, or raises a ValueError if it is not valid SQL."""
    from transforms.sql import syntax

    return syntax.column_names(sql)


def _checked(sql: str) -> str:
    columns_in(sql)
    return sql


Sql = Annotated[str, pydantic.AfterValidator(_checked)]
