"""Settles `split.hash_as`: the type as which each column of a split's key is hashed.

A row's split must not change because a column's type does. The choice is therefore made once, from
the first rows, written into `config.yaml`, and taken over from the output that a run replaces.
"""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa

from pipeline import advice
from pipeline.config import loading
from pipeline.config.input import Column
from pipeline.config.model import Config
from pipeline.errors import Error
from pipeline.formats import parsing
from pipeline.formats.parsing import strings
from pipeline.output import layout
from pipeline.output.publishing import swap
from pipeline.runtime import storage
from pipeline.splits.base import AS_SPELT
from transforms import arrays

_MOSTLY = 0.9


@dataclass(frozen=True)
class KeySample:
    """A key column of no declared type, as the first rows show it.

    Attributes:
        as_text: Whether its values differ from its text only by what inference has made of that.
    """

    cells: pa.Array
    spelling: Column
    as_text: bool

    def hash_type(self, column: Column, *, is_key: bool) -> str | None:
        """Returns how to hash it, given how all rows have turned out to be spelt."""
        kind = self.spelling.type
        if self.as_text or kind == "string":
            return "string" if column.type == "string" and not self.as_text else AS_SPELT
        if self.has_whole_floats:
            return "int" if is_key else "float"
        return "int" if self._has_odd_milliseconds else kind

    @functools.cached_property
    def has_whole_floats(self) -> bool:
        """Whether a few numbers among whole ones have a fraction, or all are written like `3.0`."""
        column = self.spelling
        if self.as_text or column.row_shape or not column.column_type.is_number:
            return False
        cells = arrays.items_of(arrays.plain(self.cells))
        text = strings.present(cells, column).drop_null()
        if not column.column_type.is_fractional:
            has_point = not column.thousands and strings.share(text, r"\.0*$") > 0
            return has_point or pa.types.is_floating(cells.type)
        are_whole = len(text) and not parsing.parse(text, column.changed(type="int")).faulty.any()
        return bool(are_whole) or strings.share(text, r"^[-+]?\d+$") >= _MOSTLY

    @property
    def _has_odd_milliseconds(self) -> bool:
        """Format version 1 took these for plain ints unless every count had thirteen digits."""
        if self.spelling.format != "epoch_ms":
            return False
        return strings.share(strings.present(self.cells, self.spelling), r"^[12]\d{12}$") < 1


def settle(
    config: Config, samples: Mapping[str, KeySample], output: str | None
) -> tuple[Config, list[str]]:
    """Returns the config with its `hash_as`, and warnings where that moves rows."""
    split = config.split
    if "hash_as" not in split.takes:
        return config, []
    by_sample = {
        name: one.hash_type(config.columns[name], is_key=bool(split.key))
        for name, one in samples.items()
    }
    if not split.key:  # All its rows are drawn again if one changes, so no output is heeded.
        retyped = {
            name: kind for name, kind in by_sample.items() if kind != config.columns[name].type
        }
        hash_as = retyped | (split.hash_as or {})
        return config.changed(split=split.changed(hash_as=hash_as or None)), []
    replaced = _config_of(output) if output else None
    earlier = (_settled(replaced).split.hash_as or {}) if replaced else {}
    earlier = {
        name: _same_hash(kind, by_sample.get(name), config.columns.get(name))
        for name, kind in earlier.items()
    }
    settled = _settled(config, _inheritable(earlier, config), by_sample)
    warnings = list(_on_changes(settled, _settled(config, by_sample), earlier))
    if replaced and replaced.split.key and set(replaced.split.key) < set(config.split.key or ()):
        warnings.append(
            "The split's key has more columns than in the output that this one replaces, so most"
            " rows get a new split. To keep it, set"
            f" {advice.setting('split', {'key': list(replaced.split.key)})}."
        )
    chosen = {*earlier, *(config.split.hash_as or ())}
    if any(one.has_whole_floats for name, one in samples.items() if name not in chosen):
        warnings.append(
            "The split hashes `3.0` as it does `3`. An output of format version 1 did not, and so"
            " has other splits. To get those, set the column to float under `split.hash_as`."
        )
    return settled, warnings


def _config_of(output: str) -> Config | None:
    """Returns the config of the output that a run may replace, if it can be read."""
    path = storage.join(output, layout.CONFIG)
    try:
        return loading.from_yaml(storage.read(path), path) if swap.current(output) else None
    except (Error, FileNotFoundError):
        return None


def _same_hash(earlier: str, fresh: str | None, column: Column | None) -> str:
    """Of a plain string column, `string` and `text` are one choice. Returns this run's name."""
    if earlier == "string" and fresh == AS_SPELT:
        return AS_SPELT
    is_plain = column and column.type == "string" and not column.replace
    return "string" if earlier == AS_SPELT and is_plain else earlier


def _inheritable(earlier: Mapping[str, str], config: Config) -> dict[str, str]:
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


def _on_changes(config: Config, fresh: Config, earlier: Mapping[str, str]) -> Iterator[str]:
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


def _settled(config: Config, *fallbacks: Mapping[str, str | None]) -> Config:
    """Gives each key column the config's own choice, the first fallback's, or else its type."""
    choices = [config.split.hash_as or {}, *fallbacks]
    types = {
        name: next((one[name] for one in choices if name in one), config.columns[name].type)
        for name in config.split.key or ()
        if name in config.columns
    }
    return config.changed(split=config.split.changed(hash_as=types or None))
