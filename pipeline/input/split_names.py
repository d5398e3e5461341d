"""The splits that the names of files and folders stand for."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence

from pipeline.config.input import Input
from pipeline.messages import advice
from pipeline.messages.findings import Finding

SPLITS_BY_WORD = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["eval", "val", "valid", "validation", "dev"], "eval"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def words_in(name: str) -> list[str]:
    """Returns the words of a name: `instances_val2017` has `instances` and `val`."""
    return re.findall("[a-z]+", name.lower())


def by_split(paths: Iterable[str]) -> dict[str, list[str]]:
    """Groups paths by the last split that each names, below the folder that they share.

    The paths that name none are under "".
    """
    paths = list(dict.fromkeys(paths))
    groups: dict[str, list[str]] = {}
    shared = posixpath.commonprefix([f"{path}/" for path in paths]).rpartition("/")[0]
    for path in paths:
        named = [word for word in words_in(path.removeprefix(shared)) if word in SPLITS_BY_WORD]
        groups.setdefault(SPLITS_BY_WORD[named[-1]] if named else "", []).append(path)
    return groups


def with_splits(options: Input, groups: Mapping[str, Sequence[str]]) -> tuple[Input, list[Finding]]:
    """Returns the input of some groups of paths, and a finding on those that no split has.

    Unless there is train and another split, all paths are one input, which is yet to be split.
    """
    splits = {
        name: tuple(groups[name])
        for name in dict.fromkeys(SPLITS_BY_WORD.values())
        if groups.get(name)
    }
    if "train" not in splits or len(splits) < 2:
        return options.changed(files=tuple(path for paths in groups.values() for path in paths)), []
    findings = left_out(groups.get("", ()), "belong to none of the data set's splits")
    return options.changed(files=splits), findings


def left_out(paths: Sequence[str], reason: str) -> list[Finding]:
    """Returns a finding on files that are not read, if there are any."""
    names = advice.listed([posixpath.basename(path) for path in paths])
    message = f"{len(paths):,} files or folders {reason}, and are not read: {names}."
    return [Finding("unread_files", message, counts={"files": len(paths)})] if paths else []
