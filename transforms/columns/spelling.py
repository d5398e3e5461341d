"""How a column's values are spelt. The Arrow parsers and the TensorFlow parsers both read this."""

import math
import re
from typing import Annotated, Any, Literal, Self

import pydantic

from transforms.columns import TYPES
from transforms.columns.base import ColumnType
from transforms.columns.zones import ZoneName
from transforms.options import Names, Options, as_list, one_of

MAX_CELL_ITEMS = 2**23
COUNTED_TIMES = ("epoch", "epoch_ms", "excel")
MISSING_MARKERS = ("", "NA", "N/A", "#N/A", "NaN", "null", "None", "?")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")
TRUE, FALSE = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")
SERIAL_OF_1970, SERIAL_OF_YEAR_10000 = 25_569, 2_958_466
"""The first days of those years in a spreadsheet's count of days."""
SPACES = r"[\s\x{a0}\x{202f}]*"
LOSS, ZERO = r"^\((.+)\)$", r"^[0.,]+$"
"""Patterns for an accountant's negative number, `(12)`, and for zero, which needs no unit."""


def _spelt(value: Any) -> Any:
    """Turns YAML's `true`, `false` and `null` back into words, since a cell holds only text."""
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else value


Spelling = Annotated[str, pydantic.BeforeValidator(_spelt)]
Spellings = Annotated[tuple[Spelling, ...], pydantic.BeforeValidator(as_list)]


class Conventions(Options):
    """What `input` sets for all columns, and a column may set for itself.

    Attributes:
        decimal: The decimal mark in numbers. By default it is inferred.
        thousands: The mark between thousands. By default it is inferred.
        missing: The spellings of a missing value, beside the empty cell. A number such as `-200`
            also matches `-200.0`.
    """

    decimal: Literal[".", ","] | None = None
    thousands: Literal[",", ".", " ", "'"] | None = None
    missing: Spellings | None = None

    @pydantic.model_validator(mode="after")
    def _check_marks(self) -> Self:
        if self.thousands and self.thousands == self.decimal:
            raise ValueError("`decimal` and `thousands` must differ")
        return self


_Level = Annotated[int, pydantic.Field(ge=0, le=255)]


class Column(Conventions):
    """One column. `age: int` is short for `age: {type: int}`.

    Attributes:
        type: The type of its values. By default it is inferred.
        format: How a timestamp is written: a `strptime` pattern, `epoch`, `epoch_ms`, or `excel`
            for a spreadsheet's count of days. By default it is ISO 8601.
        other_formats: Further `strptime` patterns, for the cells that `format` does not read.
        first_year: The first of the hundred years that `%y` stands for. With 1930, `45` is 1945 and
            `29` is 2029. By default it is 1969, and a year from `30` to `68` stops the run.
        zone: A timestamp's clock, such as `Australia/Sydney` or `"+05:30"`. It reads the times that
            have no offset, and gives the parts of the calendar. By default it is the one offset
            that the cells have, or else UTC.
        wide: Whether the raw tensor of a float is float64, and that of a timestamp microseconds. By
            default it is where rounding would change a feature. `false` rounds all the same.
        replace: Spellings to read as others, as in `{">50K.": ">50K"}`.
        separator: What stands between the items, if a cell holds a list.
        shape: The sizes of a list or a matrix in a cell. The first may be `null`, for any length.
        path: The path of an image, with `{}` where the cell goes.
        colours: For masks in true colours, the `[red, green, blue]` of each id from 0, or `voc` for
            the colours of Pascal VOC.
        unit: What stands before or after its numbers, such as `$` or `kg`. With `"%"`, `3.5%` is
            0.035.
        optional: Whether a file may lack the column, which is then missing in its rows.
        verbatim: Whether a pretrained tokenizer gets the text as it is written, neither trimmed nor
            normalized. By default it does.
    """

    type: Annotated[str, one_of(TYPES)] | None = None
    format: str | None = None
    other_formats: Names = ()
    first_year: int | None = pydantic.Field(None, ge=1901, le=2000)
    zone: ZoneName | None = None
    wide: bool | None = None
    replace: dict[Spelling, Spelling] = pydantic.Field({})
    separator: str | None = pydantic.Field(None, min_length=1)
    shape: tuple[pydantic.PositiveInt | None, ...] | None = pydantic.Field(None, max_length=8)
    path: str | None = None
    colours: Literal["voc"] | tuple[tuple[_Level, _Level, _Level], ...] | None = None
    unit: str | None = pydantic.Field(None, min_length=1)
    optional: bool = False
    verbatim: bool | None = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _from_type(cls, data: Any) -> Any:
        return {"type": data} if isinstance(data, str) else data

    @pydantic.model_validator(mode="after")
    def _check_format(self) -> Self:
        is_string = self.type == "string"  # Its cells that are times or numbers are split as such.
        if self.format and not (self.column_type.is_time or is_string):
            raise ValueError("`format` needs `type: timestamp`")
        if (self.other_formats or self.first_year) and not (self.column_type.is_time or is_string):
            raise ValueError("`other_formats` and `first_year` need `type: timestamp`")
        if not all("%" in pattern for pattern in self.other_formats):
            raise ValueError("`other_formats` are patterns such as %d/%m/%Y")
        if self.other_formats and self.format in COUNTED_TIMES:
            raise ValueError(f"`other_formats` cannot go with the format {self.format}")
        if self.zone and self.type and not (self.column_type.is_time or is_string):
            raise ValueError("`zone` is for timestamps")
        if self.wide and self.type and self.column_type == self.column_type.narrow:
            raise ValueError("`wide` is for floats and timestamps")
        if self.verbatim and not self.column_type.is_text:
            raise ValueError("`verbatim` is for a column of strings")
        if self.unit and self.type and not (self.column_type.is_number or is_string):
            raise ValueError("`unit` is for numbers")
        if self.format and "%" not in self.format and self.format not in COUNTED_TIMES:
            raise ValueError("`format` is epoch, epoch_ms, excel, or a pattern such as %d/%m/%Y")
        return self

    @pydantic.model_validator(mode="after")
    def _check_shape(self) -> Self:
        if None in self.row_shape[1:]:
            raise ValueError("only the first size of a `shape` may be null")
        if math.prod(filter(None, self.row_shape)) > MAX_CELL_ITEMS:
            raise ValueError(f"a `shape` may hold {MAX_CELL_ITEMS:,} values at most")
        if self.column_type.is_file and self.row_shape:
            raise ValueError("a cell holds one image. `group` makes a list of several")
        if self.colours and self.type not in (None, "mask"):
            raise ValueError("`colours` is for masks")
        if self.path and (not self.column_type.is_file or self.path.count("{}") != 1):
            raise ValueError("`path` is for an image, and has {} for the cell: images/{}.jpg")
        return self

    @property
    def column_type(self) -> ColumnType:
        """The type that `type` names. Until the type is known, the cells are strings."""
        kind = TYPES[self.type or "string"]
        return kind.wide if self.wide else kind

    @property
    def row_shape(self) -> tuple[int | None, ...]:
        """The shape of one row's value. It is empty unless the value is a list."""
        return self.shape or ((None,) if self.separator else ())

    @property
    def item(self) -> Self:
        """The column of a list's items."""
        return self.changed(separator=None, shape=None)

    @property
    def formats(self) -> tuple[str | None, ...]:
        """The formats of its times, in the order in which they are tried. None is ISO 8601."""
        return self.format, *self.other_formats

    @property
    def lacks_century(self) -> bool:
        """Whether a format has years of two digits, and no setting says which years they are."""
        return not self.first_year and any(map(has_short_year, self.formats))

    def path_of(self, cell: str) -> str:
        """Returns the path of the file that a cell names."""
        return (self.path or "{}").replace("{}", cell)

    def under(self, shared: Conventions) -> Self:
        """Returns the column with each of its unset conventions taken from `shared`."""
        unset_keys = [key for key in Conventions.model_fields if getattr(self, key) is None]
        return self.model_copy(update={key: getattr(shared, key) for key in unset_keys})


def missing_numbers(column: Column) -> list[float]:
    """Returns the numbers among a column's markers of a missing value."""
    return [float(marker) for marker in column.missing or () if _PLAIN_NUMBER.fullmatch(marker)]


def number_marks(column: Column) -> tuple[str, str | None]:
    """Returns the decimal mark, and a pattern for the thousands mark."""
    decimal = column.decimal or ("," if column.thousands == "." else ".")
    if column.thousands is None:
        return decimal, None
    spellings = {" ": "[ \u00a0\u202f]", "'": "['\u2019]"}
    return decimal, spellings.get(column.thousands, re.escape(column.thousands))


def number_pattern(column: Column) -> str:
    """Returns a pattern for the numbers that Arrow casts to a float, with the column's marks."""
    decimal, thousands = number_marks(column)
    whole = rf"(\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+)" if thousands else r"\d+"
    number = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?"
    return rf"(?i)^[+\-\x{{2212}}]?({number}|inf|infinity|nan(\(\w*\))?)$"


def unit_patterns(unit: str) -> list[str]:
    """Returns patterns for a unit before a number and for a unit after a number.

    Each pattern has one group, which captures the sign or bracket to keep.
    """
    return [rf"^([(+\-\x{{2212}}]*){re.escape(unit)}{SPACES}", rf"{SPACES}{re.escape(unit)}(\)?)$"]


def states_utc(pattern: str) -> bool:
    """Whether a `strptime` pattern has a mark for UTC, so that no `zone` applies to its times."""
    return any(mark in pattern for mark in ("Z", "UTC", "GMT"))


def has_short_year(pattern: str | None) -> bool:
    """Whether a `strptime` pattern has a year of two digits."""
    return "%y" in (pattern or "")
