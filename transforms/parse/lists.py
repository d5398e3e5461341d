"""Lists and matrices in a cell, as `pipeline.input.parsing.lists` reads them."""

import math
import re
from collections.abc import Callable

from transforms.columns.spelling import Column
from transforms.lazy import Tensor, tf
from transforms.parse.text import ParsedTensor, present

_ITEM = r"""\s*(?:"([^"\\]*)"|'([^'\\]*)'|(?i:null)|([^,"'\[\]]*?))\s*"""
"""One item in brackets, with no escape. A bare null is missing."""

_ESCAPE = (
    r"""["\\/bfnrt]|u(?i:d[89ab][\da-f]{2})\\u(?i:d[c-f][\da-f]{2})"""
    r"|u(?i:[\da-cef][\da-f]{3}|d[0-7][\da-f]{2})"
)
"""What may follow a backslash in JSON. A surrogate must be one of a pair."""
_JSON_ITEM = rf"""\s*(?:"((?:[^"\\\x00-\x1f]|\\(?:{_ESCAPE}))*)"|null)\s*"""
_SHORT_ESCAPES = dict(zip('"\\/bfnrt', '"\\/\b\f\n\r\t', strict=True))
_AROUND_ESCAPE = "\x1e"

_END_OF_ITEM = "\x1f"


def lists(
    cells: Tensor, column: Column, parse: Callable[[Tensor, Column], ParsedTensor]
) -> ParsedTensor:
    """Returns a raw tensor in the column's shape.

    A missing cell has no items, or only missing items if the shape is fixed.
    """
    shape = column.row_shape
    markers = column.missing or (() if column.type == "string" else None)
    text = present(cells, Column(missing=markers))
    items, faulty = _separated(text, column) if column.separator else _bracketed(text, column)
    size, lengths = math.prod(filter(None, shape)), items.row_lengths()
    faulty |= lengths % size != 0 if None in shape else (lengths != size) & (lengths != 0)

    lengths = tf.where(faulty, tf.zeros_like(lengths), lengths)
    is_kept = tf.gather(~faulty, items.value_rowids())
    items = tf.RaggedTensor.from_row_lengths(tf.boolean_mask(items.values, is_kept), lengths)
    if None not in shape:
        items = tf.RaggedTensor.from_tensor(items.to_tensor("", shape=[None, size]))
    values, faulty_items = parse(items.values, column.item)
    faulty |= tf.reduce_any(items.with_values(faulty_items), axis=1)
    if None not in shape:
        return ParsedTensor(tf.reshape(values, [-1, *shape]), faulty)
    rows = tf.RaggedTensor.from_row_lengths(tf.reshape(values, [-1, *shape[1:]]), lengths // size)
    return ParsedTensor(rows, faulty)


def _separated(text: Tensor, column: Column) -> ParsedTensor:
    """Splits cells at the column's separator.

    In a list of strings, an empty item is dropped. In other lists it is a missing value, except
    after the last separator.
    """
    is_text = column.type == "string"
    if not is_text:
        unbracketed = tf.strings.strip(tf.strings.regex_replace(text, r"[\[\]]", " "))
        text = tf.where(tf.strings.regex_full_match(text, r"(?s)\[.*"), unbracketed, text)
    items = tf.strings.split(text, None if column.separator == " " else column.separator)
    items = items.with_values(tf.strings.strip(items.values))
    is_spare = items.values == ""
    if not is_text:
        ends = tf.gather(items.row_limits(), items.value_rowids())
        is_spare &= tf.range(tf.size(ends, tf.int64)) + 1 == ends
    kept = tf.ragged.boolean_mask(items, items.with_values(~is_spare))
    return ParsedTensor(kept, tf.zeros_like(text, tf.bool))


def _bracketed(text: Tensor, column: Column) -> ParsedTensor:
    """Reads JSON arrays, and the lists that Python prints. A bare value is a list of one item.

    If a tokenizer reads the column as words, a bare value is a sentence.
    """
    is_list = tf.strings.regex_full_match(text, r"(?s)\[.*")
    is_empty = tf.strings.regex_full_match(text, r"(\[\s*\])?")
    faulty, shape = tf.zeros_like(is_list), column.row_shape
    inner = tf.strings.regex_replace(text, r"(?s)^\[(.*?),?\s*\]$", r"\1,")
    if column.type == "string":  # The job's reader of JSON would spell 1.50 as 1.5.
        unquoted = tf.strings.regex_replace(inner, "\"[^\"]*\"|'[^']*'", "")
        faulty |= is_list & tf.strings.regex_full_match(
            unquoted, r"(?s)(.*,)?\s*-?\d+[.eE][\d+-].*"
        )
    if shape[1:]:
        faulty |= is_list & ~_has_inner_shape(text, shape[1:])
        inner = tf.strings.regex_replace(inner, r"[\[\]]", "")
    has_escapes = tf.strings.regex_full_match(text, r"(?s).*\\.*")
    has_escapes &= column.type == "string" and not shape[1:]
    is_json = is_list & has_escapes & tf.strings.regex_full_match(inner, f"({_JSON_ITEM},)*")
    faulty |= is_list & ~(is_empty | is_json) & ~tf.strings.regex_full_match(inner, f"({_ITEM},)*")
    ended = tf.strings.regex_replace(inner, f"{_ITEM},", rf"\1\2\3{_END_OF_ITEM}")
    if column.type == "string":
        of_json = tf.strings.regex_replace(
            tf.where(is_json, inner, ""), f"{_JSON_ITEM},", rf"\1{_END_OF_ITEM}"
        )
        ended = tf.where(is_json, _unescaped(of_json), ended)
    bare = tf.strings.regex_replace(text, r"\s+", _END_OF_ITEM) if column.verbatim else text
    ended = tf.where(is_empty, "", tf.where(is_list, ended, bare + _END_OF_ITEM))
    return ParsedTensor(tf.strings.split(ended, _END_OF_ITEM)[:, :-1], faulty)


def _has_inner_shape(text: Tensor, sizes: tuple[int | None, ...]) -> Tensor:
    """Whether a list is flat, or each of its items is nested as the sizes say."""
    skeleton = ""
    for size in reversed(sizes):
        skeleton = f"[{','.join([skeleton] * (size or 1))}]"
    marks = tf.strings.regex_replace(text, r"[^\[\],]", "")
    row = re.escape(skeleton)
    return tf.strings.regex_full_match(marks, rf"\[(,*|{row}(,{row})*)\]")


def _unescaped(text: Tensor) -> Tensor:
    """Replaces JSON's escapes by their characters."""
    marked = tf.strings.regex_replace(
        text, rf"\\({_ESCAPE})", rf"{_AROUND_ESCAPE}\1{_AROUND_ESCAPE}"
    )
    pieces = tf.strings.split(marked, _AROUND_ESCAPE)
    is_escape = tf.ragged.range(pieces.row_lengths()).values % 2 == 1
    lowered = tf.strings.lower(pieces.values)
    codes = tf.cast(tf.io.decode_raw(lowered, tf.uint8, fixed_length=len(r"ud83d\ude00")), tf.int32)
    digits = tf.where(codes >= ord("a"), codes - ord("a") + 10, codes - ord("0"))
    high, low = (
        tf.reduce_sum(digits[:, at : at + 4] * [4096, 256, 16, 1], axis=1) for at in (1, 7)
    )
    is_pair = tf.strings.length(lowered) > len("ud83d")
    points = tf.where(is_pair, 0x10000 + (high - 0xD800) * 1024 + low - 0xDC00, high)
    for letter, character in _SHORT_ESCAPES.items():
        points = tf.where(lowered == letter, ord(character), points)
    characters = tf.strings.unicode_encode(tf.where(is_escape, points, 0)[:, None], "UTF-8")
    unescaped = pieces.with_values(tf.where(is_escape, characters, pieces.values))
    return tf.strings.reduce_join(unescaped, axis=1)
