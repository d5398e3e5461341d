"""Normalises column names, which different files may spell differently."""

import unicodedata


def tidy(name: str) -> str:
    """Returns a name with single spaces, in Unicode's form NFC."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def folded(name: str) -> str:
    """Returns the form in which two spellings of one name are equal."""
    return tidy(name).casefold()
