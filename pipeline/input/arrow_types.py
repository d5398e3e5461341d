"""Converts the many Arrow types that libraries write to the few that the parsers take."""

import binascii
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import DataError
from pipeline.input import sql
from transforms.columns import arrays

_UUID_GROUPS = r"(.{8})(.{4})(.{4})(.{4})(.{12})"


def is_unnamed_index(name: str) -> bool:
    """Whether a column is a level of a pandas index that has no name, such as row numbers."""
    return bool(re.fullmatch(r"__index_level_\d+__", name))


def plain(name: str, values: pa.Array) -> pa.Array:
    """Removes dictionaries, views and extension types. A UUID becomes its text."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        return plain(name, values.dictionary).take(values.indices)
    if isinstance(kind, pa.UuidType):
        return _uuid_texts(values.storage)
    if isinstance(kind, pa.Bool8Type):
        return values.storage.cast(pa.bool_())
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name.startswith("pandas."):
            raise DataError(
                f"Column {name!r} holds values of {kind.extension_name}. Convert it to strings,"
                " numbers or dates."
            )
        return plain(name, values.storage)
    if pa.types.is_string_view(kind):
        return values.cast(pa.string())
    if pa.types.is_binary_view(kind) or pa.types.is_fixed_size_binary(kind):
        return values.cast(pa.binary())
    if pa.types.is_float16(kind):
        return values.cast(pa.float32())
    if arrays.is_list(kind) and "arrow.json" in str(kind):  # `datasets` stores chats in this way.
        return sql.as_json(values)
    is_view = isinstance(kind, pa.ListViewType | pa.LargeListViewType)
    if is_view or (arrays.is_list(kind) and not pa.types.is_map(kind)):
        bounds = arrays.bounds_of(values.value_lengths().fill_null(0).to_numpy())
        items = plain(name, values.flatten())
        return pa.ListArray.from_arrays(bounds.astype(np.int32), items, mask=values.is_null())
    return values


def _uuid_texts(uuids: pa.FixedSizeBinaryArray) -> pa.Array:
    size = uuids.type.byte_width
    data = uuids.buffers()[1][uuids.offset * size : (uuids.offset + len(uuids)) * size]
    digits = arrays.cut(binascii.hexlify(data), np.arange(len(uuids) + 1) * 2 * size)
    known = pc.if_else(uuids.is_valid(), digits.view(pa.string()), None)
    return pc.replace_substring_regex(known, _UUID_GROUPS, r"\1-\2-\3-\4-\5")
