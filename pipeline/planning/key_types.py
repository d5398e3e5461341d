"""Settles `split.hash_as`: the type as which each column of a split's key is hashed.

A row's split must not change because a column's type does. The choice is therefore made once,
written into `config.yaml`, and taken over from the output that a run replaces.
"""

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config import loading
from pipeline.config.input import Column
from pipeline.config.model import Config
from pipeline.errors import Error
from pipeline.formats import parsing
from pipeline.formats.parsing import strings
from pipeline.output import layout, swap
from pipeline.runtime import storage
from transforms import arrays

_MOSTLY = 0.9


def of_sample(cells: pa.ChunkedArray, column: Column) -> str | None:
    """Returns the type to hash an inferred column as.

    That is `int` for whole numbers that are read as floats only because a few have a fraction, or
    because all are written like `3.0`.
    """
    if not column.column_type.is_fractional or column.row_shape:
        return column.type
    text = strings.present(arrays.plain(cells), column).drop_null()
    have_no_point = pc.mean(pc.match_substring_regex(text, r"^[-+]?\d+$")).as_py() or 0
    are_all_whole = len(text) and not parsing.parse(text, column.changed(type="int")).faulty.any()
    return "int" if have_no_point >= _MOSTLY or are_all_whole else column.type


def of_output(output: str) -> dict[str, str]:
    """Returns the choices of the output that a run may replace, if it can be read."""
    path = storage.join(output, layout.CONFIG)
    try:
        if not swap.current(output):
            return {}
        config = loading.from_yaml(storage.read(path), path)
    except (Error, FileNotFoundError):
        return {}
    return settled(config).split.hash_as or {}


def inheritable(earlier: Mapping[str, str], config: Config) -> dict[str, str]:
    """Returns the choices of an earlier output that can still keep its rows in their splits.

    A key of numbers or times must hash by its value, or `1.5` and `1.50` would be two keys. Only a
    whole number's value tells how it was spelled.
    """
    return {
        name: kind
        for name, kind in earlier.items()
        if name in config.columns
        and (kind != "string" or config.columns[name].type in ("string", "int"))
    }


def warnings(config: Config, fresh: Config, earlier: Mapping[str, str]) -> Iterator[str]:
    """Says where the choices differ from the replaced output's, or from a new output's."""
    for name, kind in (config.split.hash_as or {}).items():
        if kind != earlier.get(name, kind):
            yield (
                f"Column {name!r} is hashed as {kind}, and as {earlier[name]} in the output that"
                " this one replaces, so most rows get a new split. A model that was trained on that"
                " must not be evaluated on this."
            )
        elif kind != (fresh_kind := (fresh.split.hash_as or {})[name]):
            yield (
                f"Column {name!r} is hashed as {kind}, as in the output that this one replaces, so"
                f" that no row changes its split. A new output would hash it as {fresh_kind}. To"
                " get the same split elsewhere, copy `split` from config.yaml."
            )


def settled(config: Config, *fallbacks: Mapping[str, str | None]) -> Config:
    """Gives each key column the config's own choice, the first fallback's, or else its type."""
    choices = [config.split.hash_as or {}, *fallbacks]
    types = {
        name: next((one[name] for one in choices if name in one), config.columns[name].type)
        for name in config.split.key or ()
        if name in config.columns
    }
    return config.changed(split=config.split.changed(hash_as=types or None))
