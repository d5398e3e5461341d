"""The functions that search strings. TensorFlow takes one RE2 pattern for all rows."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from transforms.lazy import Tensor, tf
from transforms.sql.functions.strings import length
from transforms.sql.overloads import Fixed, Functions, Overload, Parameter
from transforms.sql.values import BIGINT, BOOLEAN, VARCHAR

_PATTERN = Fixed(VARCHAR, "'pattern'")
_STRING = Fixed(VARCHAR, "'string'")
_REPLACEMENT = Fixed(VARCHAR, "'replacement'")
_OPTIONS = Fixed(VARCHAR, "'options'")
_GROUP = Fixed(BIGINT, "group")

_ANYTHING = "(?s:.*)"
_SPACES = r"\p{Zs}"


def _escaped(text: str) -> str:
    """Returns a pattern that matches just this text."""
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in text)


def _flagged(pattern: str, options: str) -> str:
    flags = "".join(flag for flag in "is" if flag in options)
    return f"(?{flags}:{pattern})"


def _check(pattern: str, replacement: str = "", options: str = "", allowed: str = "cis") -> None:
    """Tries a pattern on Arrow's RE2, which saves importing TensorFlow's."""
    if set(options) - set(allowed):
        raise ValueError(f"the options are {', '.join(allowed)}")
    try:
        for form in (pattern, _flagged(pattern, options)):
            pc.replace_substring_regex(pa.array([""]), form, replacement, max_replacements=1)
    except pa.ArrowInvalid as error:
        raise ValueError(str(error)) from None


def _check_group(pattern: str, group: int = 0, options: str = "") -> None:
    _check(pattern, options=options)
    if not 0 <= group <= 8:
        raise ValueError("the group must be between 0 and 8")
    try:
        _check(pattern, f"\\{group}")
    except ValueError:
        raise ValueError(f"the pattern has no group {group}") from None


def _full_match(text: Tensor, pattern: str, options: str = "") -> Tensor:
    return tf.strings.regex_full_match(text, _flagged(pattern, options))


def _matches(text: Tensor, pattern: str, options: str = "") -> Tensor:
    return _full_match(text, _ANYTHING + _flagged(pattern, options) + _ANYTHING)


def _extract(text: Tensor, pattern: str, group: int = 0, options: str = "") -> Tensor:
    # The second branch matches a string without the pattern, and leaves every group empty.
    whole = f"^(?:(?s:.*?)({_flagged(pattern, options)}){_ANYTHING}|{_ANYTHING})"
    return tf.strings.regex_replace(text, whole, f"\\{group + 1}", replace_global=False)


def _regexp_replace(text: Tensor, pattern: str, replacement: str, options: str = "") -> Tensor:
    flagged = _flagged(pattern, options)
    return tf.strings.regex_replace(text, flagged, replacement, replace_global="g" in options)


def _replace(text: Tensor, old: str, new: str) -> Tensor:
    return _regexp_replace(text, _escaped(old), new.replace("\\", "\\\\"), "g") if old else text


def _position(text: Tensor, wanted: str) -> Tensor:
    before_match = _extract(text, f"^((?s:.*?)){_escaped(wanted)}", 1)
    has_match = tf.cast(_matches(text, _escaped(wanted)), tf.int64)
    return length(before_match) + has_match


def _like_pattern(pattern: str, escape: str = "") -> str:
    if len(escape) > 1:
        raise ValueError("ESCAPE takes one character")
    pieces = re.findall(f"{re.escape(escape)}.|." if escape else ".", pattern, re.DOTALL)
    if escape and pieces[-1:] == [escape]:
        raise ValueError("the pattern ends in its escape character")
    wildcards = {"%": _ANYTHING, "_": "(?s:.)"}
    return "".join(wildcards.get(piece) or _escaped(piece[-1]) for piece in pieces)


def _like(options: str) -> list[Overload]:
    def compute(text: Tensor, pattern: str, escape: str = "") -> Tensor:
        return _full_match(text, _like_pattern(pattern, escape), options)

    return _with_optional([_PATTERN], [_STRING], BOOLEAN, compute, _like_pattern)


def _trim(template: str) -> list[Overload]:
    def compute(text: Tensor, characters: str | None = None) -> Tensor:
        members = _SPACES if characters is None else _escaped(characters)
        return _regexp_replace(text, template.format(members), "", "g") if members else text

    return _with_optional([], [_STRING], VARCHAR, compute)


def _with_optional(
    required: list[Parameter],
    optional: list[Parameter],
    gives: str,
    compute: Callable[..., Tensor],
    check: Callable[..., object] | None = None,
) -> list[Overload]:
    return [
        Overload((VARCHAR, *required, *optional[:count]), gives, compute, check=check)
        for count in range(len(optional) + 1)
    ]


def _check_match(pattern: str, options: str = "") -> None:
    _check(pattern, options=options)


def _check_replace(pattern: str, replacement: str, options: str = "") -> None:
    _check(pattern, replacement, options, allowed="cgis")


_POSITION = [Overload((VARCHAR, _STRING), BIGINT, _position)]

FUNCTIONS: Functions = {
    "LIKE": _like(""),
    "ILIKE": _like("i"),
    "regexp_full_match": _with_optional([_PATTERN], [_OPTIONS], BOOLEAN, _full_match, _check_match),
    "regexp_matches": _with_optional([_PATTERN], [_OPTIONS], BOOLEAN, _matches, _check_match),
    "regexp_extract": _with_optional(
        [_PATTERN], [_GROUP, _OPTIONS], VARCHAR, _extract, _check_group
    ),
    "regexp_replace": _with_optional(
        [_PATTERN, _REPLACEMENT], [_OPTIONS], VARCHAR, _regexp_replace, _check_replace
    ),
    "contains": [
        Overload((VARCHAR, _STRING), BOOLEAN, lambda text, part: _matches(text, _escaped(part)))
    ],
    "strpos": _POSITION,
    "instr": _POSITION,
    "replace": [Overload((VARCHAR, _STRING, _REPLACEMENT), VARCHAR, _replace)],
    "trim": _trim("^[{0}]+|[{0}]+$"),
    "ltrim": _trim("^[{0}]+"),
    "rtrim": _trim("[{0}]+$"),
}
