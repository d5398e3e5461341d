"""Finds the modules that a user's function depends on, so that an edit of one is noticed."""

import ast
import contextlib
import importlib.util
import itertools
import os
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

_OUR_PACKAGES = ("pipeline", "transforms")
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def imported_by(path: str, source: bytes) -> dict[str, str]:
    """Returns the names of the user's modules that a source file may depend on, by file.

    These are the loaded modules of the file's own folder, and all that it imports from elsewhere,
    directly or not. Installed libraries are left out.
    """
    names_by_file = dict(_in_folder(os.path.dirname(path)))
    waiting = [*_imports(source, None), *names_by_file.values()]
    visited = set()
    while waiting:
        name = waiting.pop()
        module = sys.modules.get(name)
        file = getattr(module, "__file__", None) or ""
        is_user_code = not _is_installed(file) and name.split(".")[0] not in _OUR_PACKAGES
        if (
            module
            and name not in visited
            and is_user_code
            and file.endswith(".py")
            and os.path.isfile(file)
        ):
            visited.add(name)
            names_by_file[file] = name
            waiting += _imports(Path(file).read_bytes(), module.__package__)
    names_by_file.pop(path, None)
    return names_by_file


def _is_installed(file: str) -> bool:
    """Tells a library's file, also in another environment that this one has on its path."""
    is_standard = file.startswith(sysconfig.get_path("stdlib"))
    return is_standard or not _LIBRARY_FOLDERS.isdisjoint(Path(file).parts)


def _in_folder(folder: str) -> Iterator[tuple[str, str]]:
    for name in sorted(sys.modules):
        stem = os.path.join(folder, *name.split("."))
        if name.split(".")[0] not in _OUR_PACKAGES:
            files = filter(os.path.isfile, [f"{stem}.py", f"{stem}/__init__.py"])
            yield from ((file, name) for file in files)


def _imports(source: bytes, package: str | None) -> Iterator[str]:
    """Yields every name in the code's imports that may be a module, and its parent packages."""
    try:
        tree = ast.parse(source)
    except SyntaxError:  # Running the code reports that, with its line.
        return
    for node in ast.walk(tree):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            written = "." * node.level + (node.module or "")
            with contextlib.suppress(ImportError):  # It reaches above the top, and loads nothing.
                parent = importlib.util.resolve_name(written, package)
                names = [f"{parent}.{alias.name}" for alias in node.names]
        for name in names:
            yield from itertools.accumulate(name.split("."), "{}.{}".format)
