"""The config's `input` and `columns`: where the rows are, and how their values are spelt."""

import codecs
import math
import re
from typing import Annotated, Any, Literal, Self

import pydantic

from transforms.column_types import TYPES
from transforms.column_types.base import ColumnType
from transforms.options import Names, Options, as_list, one_of
from transforms.zones import ZoneName

MAX_COLUMNS = 20_000
MAX_CELL_ITEMS = 2**23
COUNTED_TIMES = ("epoch", "epoch_ms", "excel")
MISSING_MARKERS = ("", "NA", "N/A", "#N/A", "NaN", "null", "None", "?")


def _spelt(value: Any) -> Any:
    """YAML reads `true` and `null` as values, where a cell can only hold the words."""
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else value


def _is_character(text: str) -> bool:
    return len(text.encode()) == 1 and text not in "\r\n"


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


class Input(Conventions):
    """Which files to read, and how. `decimal`, `thousands` and `missing` here apply to all columns.

    Attributes:
        files: A path, a glob or a list of them. Files that are split already go under their splits,
            as in `{train: a.csv, test: b.csv}`.
        format: The format of the files. By default their endings tell.
        delimiter: One character, a few symbols such as `::`, or `whitespace` for runs of blanks. By
            default it is inferred.
        quote: The character around a quoted cell, or `null` if quotes are ordinary characters.
        header: Whether the first row names the columns. By default it is inferred.
        names: The names of the columns, in place of a header's. With neither, they are `c0`, `c1`
            and so on.
        skip_rows: How many lines to pass over at the start of each file.
        encoding: Any of Python's codecs. It is never guessed.
        max_rejected: The share of rows that may be rejected before the run fails.
        limit: Reads only this many rows. Of files that are split already, it reads this many for
            each split.
        width: How many features a LIBSVM file has. By default it is inferred.
        first_index: The index of a LIBSVM file's first feature. By default it is inferred.
        sheet: The name of a workbook's sheet. By default it is the first visible one with a table.
    """

    files: Names | dict[str, Names] | dict[str, dict[str, Names]] = ()
    format: str | None = None
    delimiter: str | None = None
    quote: str | None = '"'
    header: bool | None = None
    names: Names | None = None
    skip_rows: pydantic.NonNegativeInt = 0
    encoding: str = "utf-8"
    max_rejected: float = pydantic.Field(0.01, ge=0, le=1)
    limit: pydantic.PositiveInt | None = None
    width: int | None = pydantic.Field(None, ge=0, le=MAX_CELL_ITEMS)
    first_index: Literal[0, 1] | None = None
    sheet: str | None = None

    @pydantic.field_validator("delimiter")
    @classmethod
    def _check_delimiter(cls, value: str | None) -> str | None:
        value = "\t" if value in ("\\t", "tab") else value
        if value is None or value == "whitespace" or _is_character(value):
            return value
        if not re.fullmatch(r"[^\w\r\n]{2,8}", value, re.ASCII) or not value.isascii():
            raise ValueError("must be one ASCII character, a few symbols such as ::, or whitespace")
        return value

    @pydantic.field_validator("quote")
    @classmethod
    def _check_quote(cls, value: str | None) -> str | None:
        if value is not None and not _is_character(value):
            raise ValueError("must be one ASCII character that does not end a line")
        return value

    @pydantic.field_validator("encoding")
    @classmethod
    def _check_encoding(cls, value: str) -> str:
        try:
            "".encode(value)
        except LookupError:
            raise ValueError(f"unknown encoding {value!r}. Try utf-8, cp1252 or utf-16") from None
        return "utf-8" if codecs.lookup(value).name in ("utf-8", "utf-8-sig") else value

    @property
    def patterns(self) -> list[tuple[str, str, str]]:
        """Each pattern, after its split and the column that it holds. Either may be ""."""
        if not isinstance(self.files, dict):
            return [("", "", pattern) for pattern in self.files]
        found = []
        for key, value in self.files.items():
            if isinstance(value, dict):
                found += [(key, column, one) for column, own in value.items() for one in own]
            else:
                is_array = "train" not in self.files and all(one.endswith(".npy") for one in value)
                is_column = self.format == "parallel_text" or is_array
                found += [("", key, one) if is_column else (key, "", one) for one in value]
        return found

    @property
    def splits(self) -> list[str]:
        """The splits that have files of their own."""
        return list(dict.fromkeys(split for split, _, _ in self.patterns if split))

    @property
    def is_split(self) -> bool:
        """Whether the files are split already."""
        return bool(self.splits)


class Column(Conventions):
    """One column. `age: int` is short for `age: {type: int}`.

    Attributes:
        type: The type of its values. By default it is inferred.
        format: How a timestamp is written: a `strptime` pattern, `epoch`, `epoch_ms`, or `excel`
            for a spreadsheet's count of days. By default it is ISO 8601.
        zone: A timestamp's clock, such as `Australia/Sydney` or `"+05:30"`. It reads the times that
            have no offset, and gives the parts of the calendar. By default it is the one offset
            that the cells have, or else UTC.
        wide: Whether the raw tensor of a float is float64, and that of a timestamp microseconds. By
            default it is where rounding would change a feature. `false` rounds all the same.
        replace: Spellings to read as others, as in `{">50K.": ">50K"}`.
        separator: What stands between the items, if a cell holds a list.
        shape: The sizes of a list or a matrix in a cell. The first may be `null`, for any length.
        path: The path of an image, with `{}` where the cell goes.
        unit: What stands before or after its numbers, such as `$` or `kg`. With `"%"`, `3.5%` is
            0.035.
        optional: Whether a file may lack the column, which is then missing in its rows.
        verbatim: Whether a pretrained tokenizer gets the text as it is written, neither trimmed nor
            normalized. By default it does.
    """

    type: Annotated[str, one_of(TYPES)] | None = None
    format: str | None = None
    zone: ZoneName | None = None
    wide: bool | None = None
    replace: dict[Spelling, Spelling] = pydantic.Field({})
    separator: str | None = pydantic.Field(None, min_length=1)
    shape: tuple[pydantic.PositiveInt | None, ...] | None = pydantic.Field(None, max_length=8)
    path: str | None = None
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
        if self.zone and self.type and not (self.column_type.is_time or is_string):
            raise ValueError("`zone` is for timestamps")
        if self.wide and self.type and self.column_type == self.column_type.narrow:
            raise ValueError("`wide` is for floats and timestamps")
        if self.verbatim and (not self.column_type.is_text or self.row_shape):
            raise ValueError("`verbatim` is for a column of single strings")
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
        if self.path and (not self.column_type.is_file or self.path.count("{}") != 1):
            raise ValueError("`path` is for an image, and has {} for the cell: images/{}.jpg")
        return self

    @property
    def column_type(self) -> ColumnType:
        """What `type` names. Until that is known, the cells are strings."""
        kind = TYPES[self.type or "string"]
        return kind.wide if self.wide else kind

    @property
    def row_shape(self) -> tuple[int | None, ...]:
        """The shape of one row's value, which is empty unless that is a list."""
        return self.shape or ((None,) if self.separator else ())

    @property
    def item(self) -> Self:
        """The column of a list's items."""
        return self.changed(separator=None, shape=None)

    def path_of(self, cell: str) -> str:
        """Returns the path of the file that a cell names."""
        return (self.path or "{}").replace("{}", cell)

    def under(self, shared: Conventions) -> Self:
        """Returns the column with each convention that it leaves open taken from `shared`."""
        open_keys = [key for key in Conventions.model_fields if getattr(self, key) is None]
        return self.model_copy(update={key: getattr(shared, key) for key in open_keys})
