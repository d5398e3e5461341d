"""Timestamps, as `pipeline.input.parsing.times` reads them."""

import re
from collections.abc import Sequence

from transforms.columns import dates, spelling
from transforms.columns.base import MISSING_INT
from transforms.columns.dates import MICROSECONDS
from transforms.columns.spelling import Column
from transforms.columns.zones import zone_named
from transforms.lazy import Tensor, tf
from transforms.parse import numbers
from transforms.parse.text import ParsedTensor, present

_MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august"]
_MONTHS += ["september", "october", "november", "december"]
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_ZONE = r"(?P<z>Z|(?P<sign>[+-])(?P<zone_hour>[01]\d|2[0-3])(?::?(?P<zone_minute>[0-5]\d))?)"
_CLOCK = r"(?P<H>\d\d?)(?::?(?P<M>\d\d)(?::?(?P<S>\d\d)(?:\.(?P<f>\d*))?)?)?"
_ISO = (
    r"(?P<Y>\d{4})(?:[-/. ]?(?P<m>\d\d?)(?:[-/. ]?(?P<d>\d\d?)"
    rf"(?:[T ]{_CLOCK} ?{_ZONE}?)?)?)?(?P<Z> UTC| GMT)?"
)
_TOO_SHORT = r"\d{5,7}(\D.*)?"
"""A date with no separators has all its eight digits."""

_DIRECTIVES = {
    "Y": r"(?P<Y>\d{4})",
    "y": r"(?P<y>\d\d)",
    "m": r"(?P<m>1[0-2]|0?[1-9])",
    "d": r"(?P<d>3[01]|[12]\d|0?[1-9])",
    "j": r"(?P<j>\d{1,3})",
    "H": r"(?P<H>2[0-3]|[01]?\d)",
    "I": r"(?P<I>1[0-2]|0?[1-9])",
    "M": r"(?P<M>[0-5]?\d)",
    "S": r"(?P<S>[0-5]?\d)",
    "f": r"(?P<f>\d+)",
    "p": r"(?P<p>am|pm)",
    "b": f"(?P<b>{'|'.join(name[:3] for name in _MONTHS)})",
    "B": f"(?P<b>{'|'.join(_MONTHS)})",
    "a": f"(?:{'|'.join(name[:3] for name in _WEEKDAYS)})",
    "A": f"(?:{'|'.join(_WEEKDAYS)})",
    "z": _ZONE,
    "Z": "(?:UTC|GMT)",
    "%": "%",
}
_NOTHING = r"[^\s\S]"
"""Stands for any other directive, whose cells are then errors."""


def timestamps(cells: Tensor, column: Column) -> ParsedTensor:
    """Parses dates and times, or counts of days, seconds or milliseconds."""
    if column.format == "excel":
        return _from_serial_days(cells, column)
    if column.format in ("epoch", "epoch_ms"):
        counts, faulty = numbers.ints(cells, column)
        per_second = 1000 if column.format == "epoch_ms" else 1
        seconds = counts // per_second
        is_time = (seconds >= dates.YEAR_1) & (seconds <= dates.END_OF_YEAR_9999)
        instants = tf.where(is_time, counts * (MICROSECONDS // per_second), MISSING_INT)
        return ParsedTensor(instants, faulty | (~is_time & (counts != MISSING_INT)))
    text = present(cells, column)
    instants, faulty = _in_format(text, column.format, column)
    for pattern in column.other_formats:
        other = _in_format(text, pattern, column)
        instants, faulty = tf.where(faulty, other.values, instants), faulty & other.faulty
    return ParsedTensor(instants, faulty)


def _in_format(text: Tensor, pattern: str | None, column: Column) -> ParsedTensor:
    if pattern:
        zone = None if spelling.states_utc(pattern) else column.zone
        return from_text(text, f"(?i){_as_regex(pattern)}", zone, column.first_year)
    instants, faulty = from_text(text, _ISO, column.zone)
    return ParsedTensor(instants, faulty | tf.strings.regex_full_match(text, _TOO_SHORT))


def _from_serial_days(cells: Tensor, column: Column) -> ParsedTensor:
    days, faulty = numbers.float64s(cells, column)
    is_date = (days >= 0) & (days < spelling.SERIAL_OF_YEAR_10000)
    since_1970 = tf.where(is_date, days, tf.zeros_like(days)) - spelling.SERIAL_OF_1970
    local = tf.cast(tf.round(since_1970 * (1000 * dates.DAY)), tf.int64) * 1000
    faulty |= ~(is_date | tf.math.is_nan(days))
    return ParsedTensor(
        tf.where(is_date, zone_named(column.zone).instants(local), MISSING_INT), faulty
    )


def _as_regex(strptime_pattern: str) -> str:
    def translated(piece: str) -> str:
        if piece.startswith("%"):
            return _DIRECTIVES.get(piece[1:], _NOTHING)
        return r"\s+" if piece.isspace() else re.escape(piece)

    return "".join(map(translated, re.findall(r"%.?|\s+|.", strptime_pattern)))


class _Fields:
    """The named groups of a pattern, in strings that may or may not match it."""

    def __init__(self, text: Tensor, pattern: str) -> None:
        self._text, self._pattern = text, pattern
        self.matches = tf.strings.regex_full_match(text, self._keeping(""))

    def __contains__(self, name: str) -> bool:
        return f"(?P<{name}>" in self._pattern

    def text(self, name: str) -> Tensor:
        """Returns a group in lower case, or "" where it has no match."""
        if name not in self:
            return tf.zeros_like(self._text)
        group = tf.strings.regex_replace(self._text, f"^(?:{self._keeping(name)})$", r"\1")
        return tf.strings.lower(tf.where(self.matches, group, ""))

    def number(self, name: str, default: int = 0) -> Tensor:
        """Returns a group's digits as a number, or `default` where the group is empty."""
        digits = self.text(name)
        return tf.strings.to_number(tf.where(digits == "", str(default), digits), tf.int64)

    def choice(self, name: str, starts: Sequence[str]) -> Tensor:
        """Returns the index of the word that a group starts with. All `starts` have one length."""
        start = tf.strings.substr(self.text(name), 0, len(starts[0]))
        return tf.argmax(start[:, None] == tf.constant(starts), axis=1)

    def _keeping(self, name: str) -> str:
        """Returns the pattern with `name` as its only capturing group.

        A rewrite can refer to only nine groups, so each field gets a pattern of its own.
        """
        return re.sub(
            r"\(\?P<(\w+)>", lambda group: "(" if group[1] == name else "(?:", self._pattern
        )


def from_text(
    text: Tensor, pattern: str, zone: str | None, first_year: int | None = None
) -> ParsedTensor:
    """Returns the instants of the strings that match a regular expression.

    Args:
        pattern: A regex whose groups are named for `strptime`'s directives, as in `(?P<Y>...)`.
        zone: The time zone of the times that state no offset. None is UTC.
        first_year: The first of the years that two digits stand for. None is 1969.
    """
    fields = _Fields(text, pattern)
    year, month = fields.number("Y", 1900), fields.number("m", 1)
    if "y" in fields:
        year = 1969 + (fields.number("y") - 69) % 100
    if "b" in fields:
        month = 1 + fields.choice("b", [name[:3] for name in _MONTHS])
    hour, minute, second = (fields.number(name) for name in "HMS")
    if "I" in fields:
        hour = fields.number("I") % 12 + 12 * fields.choice("p", ["am", "pm"])
    day = fields.number("j" if "j" in fields else "d", 1)
    local = dates.days_since_1970(year, month, day) * dates.DAY + hour * 3600 + minute * 60 + second

    # A date that does not exist, such as 30 February, comes back as a different date.
    parts = dates.take_apart(local)
    exists = (parts["year"] == year) & (parts["hour"] == hour) & (parts["minute"] == minute)
    if "j" not in fields:
        exists &= (parts["month"] == month) & (parts["day"] == day)
    offset = fields.number("zone_hour") * 3600 + fields.number("zone_minute") * 60
    seconds = local - tf.where(fields.text("sign") == "-", -offset, offset)
    fraction = tf.strings.to_number(tf.strings.substr(fields.text("f") + "000000", 0, 6), tf.int64)
    instants = seconds * MICROSECONDS + fraction
    if first_year and "y" in fields:
        instants = dates.in_century(instants, first_year)
    if zone:
        has_offset = fields.text("z") + fields.text("Z") != ""
        instants = tf.where(has_offset, instants, zone_named(zone).instants(instants))
    is_time = fields.matches & exists
    return ParsedTensor(tf.where(is_time, instants, MISSING_INT), (text != "") & ~is_time)
