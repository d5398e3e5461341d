"""Matches patterns as Python's `glob` does.

Beam's patterns differ: there, `**/` needs at least one folder, and `*` never names a folder.
"""

import fnmatch
import re
from collections.abc import Sequence


def fixed_part(pattern: str) -> str:
    """Returns the text before the first wildcard."""
    return re.split(r"[*?[]", pattern)[0]


def matches(pattern: str, path: str, *, is_folder: bool = False) -> bool:
    """Whether a path, or a folder above it, matches. A folder matches if a file in it might."""
    return _matches(pattern.rstrip("/").split("/"), path.split("/"), is_folder)


def _matches(pattern: Sequence[str], names: Sequence[str], is_folder: bool) -> bool:
    """Matches a pattern and a path, both split at slashes. No wildcard matches a hidden name."""
    if not pattern or not names:
        return not pattern or is_folder
    is_hidden = names[0].startswith(".") and not pattern[0].startswith(".")
    if pattern[0] == "**":
        if _matches(pattern[1:], names, is_folder):
            return True
        return not is_hidden and _matches(pattern, names[1:], is_folder)
    if "**" in pattern[0]:  # As in Beam's patterns, `**.csv` is a file at any depth.
        before, _, after = pattern[0].partition("**")
        here, deeper = [f"{before}*{after}"], [f"{before}*", "**", f"*{after}"]
        return any(_matches([*start, *pattern[1:]], names, is_folder) for start in (here, deeper))
    is_match = not is_hidden and fnmatch.fnmatchcase(names[0], pattern[0])
    return is_match and _matches(pattern[1:], names[1:], is_folder)
