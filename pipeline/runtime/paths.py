"""Resolves the paths that users give: absolute, relative, or on an object store."""

import os
import posixpath


def absolute(path: str, folder: str = "") -> str:
    """Returns a path that means the same on every worker. A relative path starts at `folder`."""
    if "://" in path:
        return path
    path = posixpath.join(folder, os.path.expanduser(path))
    return path if "://" in path else os.path.abspath(path)


def folder_at(path: str | os.PathLike[str]) -> str:
    """Returns the absolute path of a folder, with no slash at its end."""
    return absolute(os.fspath(path)).rstrip("/")
