"""The config's `input`: where the rows are, and how their files are read."""

import codecs
import re
from typing import Literal

import pydantic

from transforms.columns.spelling import MAX_CELL_ITEMS, Conventions
from transforms.options import Names

MAX_COLUMNS = 20_000
IDX_NAME = re.compile(r"[-.]idx\d-\w+(\.gz)?$")
"""How the name of a file in MNIST's format ends, as in `train-images-idx3-ubyte.gz`."""


def _is_character(text: str) -> bool:
    return len(text.encode()) == 1 and text not in "\r\n"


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
        sheet: The name of a workbook's sheet, or of several with one header. By default it is the
            first visible one with a table.
        rows_under: The key of the array of rows in a JSON document, as in `response.docs`. By
            default it is the document's one array of objects.
        images: The folder of the images that COCO or VOC files or a table of `boxes` name. By
            default the layout tells.
        class_names: The names of YOLO's classes, by index. By default they are those of the data
            set's `data.yaml`, `.names` file or `classes.txt`.
        drawn_on: Whether boxes and masks were drawn on a photo as a viewer turns it by EXIF, or on
            its pixels as they are stored. It matters only where their size does not tell.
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
    sheet: str | tuple[str, ...] | None = None
    rows_under: str | None = pydantic.Field(None, min_length=1)
    images: str | None = None
    class_names: Names | None = None
    drawn_on: Literal["upright", "stored"] | None = None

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
        """The `(split, column, pattern)` of each file pattern. Split and column may be ""."""
        if not isinstance(self.files, dict):
            return [("", "", pattern) for pattern in self.files]
        entries = []
        for key, value in self.files.items():
            if isinstance(value, dict):
                entries += [
                    (key, column, pattern)
                    for column, patterns in value.items()
                    for pattern in patterns
                ]
            else:
                is_array = "train" not in self.files and all(
                    pattern.endswith(".npy") or IDX_NAME.search(pattern) for pattern in value
                )
                is_column = self.format == "parallel_text" or is_array
                entries += [
                    ("", key, pattern) if is_column else (key, "", pattern) for pattern in value
                ]
        return entries

    @property
    def splits(self) -> list[str]:
        """The splits that have files of their own."""
        return list(dict.fromkeys(split for split, _, _ in self.patterns if split))

    @property
    def is_split(self) -> bool:
        """Whether the files are split already."""
        return bool(self.splits)
