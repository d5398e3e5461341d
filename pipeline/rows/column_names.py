"""Column names, which files spell in more ways than one."""

import unicodedata


def tidy(name: str) -> str:
    """Returns a name with single spaces, in Unicode's form NFC."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def folded(name: str) -> str:
    """Returns the form in which two spellings of one name are equal."""
    return tidy(name).casefold()
