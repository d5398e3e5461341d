"""Tells a binary file from text in the wrong encoding, so that each gets the right message."""

import codecs
import re

from pipeline.errors import DataError
from pipeline.input.sources import Source
from pipeline.runtime import storage

_HEAD_BYTES = 4096
_TEXT_STARTS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_NEVER_IN_TEXT = re.compile(rb"[\x02-\x08\x0e-\x19]|\0{4}")
"""Hive separates cells by \\x01, and UTF-32 has runs of three zeros."""


def refuse_if_binary(source: Source) -> None:
    """Raises a DataError if a file is not text in any encoding."""
    with source.open() as file:
        head = file.read(_HEAD_BYTES)
    has_controls = len(_NEVER_IN_TEXT.findall(head)) > len(head) / 100
    if head.startswith(b"%PDF-") or (has_controls and not head.startswith(_TEXT_STARTS)):
        stored = storage.stat(source.path)
        if stored and stored.content_encoding and not source.compression:
            raise DataError(
                f"{source.path} has the Content-Encoding {stored.content_encoding}, which this"
                " store does not list. Give its name the ending of its compression, such as .gz."
            )
        raise DataError(
            f"{source.path} is a binary file that Recordmill cannot read. Export it as CSV, JSON"
            " Lines, Parquet or .xlsx. If it is compressed, or is one of those already, give its"
            " name the usual ending."
        )
