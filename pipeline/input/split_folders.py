"""Takes folders such as `train` and `test`, above the folders of the classes, for the splits."""

import dataclasses
import posixpath
from collections.abc import Sequence

from pipeline.config.input import Input
from pipeline.input import readers, sources
from pipeline.input.readers.folders import FolderReader
from pipeline.input.sources import Source
from pipeline.input.split_names import SPLITS_BY_WORD, words_in
from pipeline.messages import advice
from pipeline.messages.findings import Finding


def as_splits(
    options: Input, files: Sequence[Source], *, has_own_split: bool
) -> tuple[Input, Sequence[Source], list[Finding]]:
    """Returns the options and the files with the folders as their splits, and a finding on that.

    If the folders hold other files than the input does, or the config has a split of its own, the
    options and the files stay as they are, and the finding is a stop.
    """
    reader = readers.reader_for(options.changed(format=options.format or readers.format_of(files)))
    if options.is_split or not isinstance(reader, FolderReader):
        return options, files, []
    class_folders = sorted({posixpath.dirname(file.path) for file in files})
    by_split = _by_split(sorted(set(map(posixpath.dirname, class_folders))))
    held_out = by_split.keys() | _by_split(class_folders).keys()
    has_several_parents = len(set(map(posixpath.dirname, class_folders))) > 1
    if "train" not in by_split or len(held_out) < 2 or not has_several_parents:
        return options, files, []
    names = advice.listed([posixpath.basename(folders[0]) for folders in by_split.values()])
    split_options = options.changed(files=by_split)
    by_path, listed = {file.path: file for file in files}, sources.find(split_options)
    if not has_own_split and by_path.keys() == {file.path for file in listed}:
        split_files = [
            dataclasses.replace(by_path[file.path], split=file.split, number=file.number)
            for file in listed
        ]
        mend = Finding("folders_as_splits", f"The folders {names} are taken for the splits.")
        return split_options, split_files, [mend]
    setting = advice.setting("input", {"files": by_split})
    stop = Finding(
        "split_folders",
        f"The files lie in folders of splits, such as {names}, and a new split would put held-out"
        " files into train.",
        {"To keep the splits that have classes": setting},
    )
    return options, files, [stop]


def _by_split(folders: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Groups the folders that have a split as a word of their name, as `seg_train` has."""
    words = {path: words_in(posixpath.basename(path)) for path in folders}
    by_split: dict[str, tuple[str, ...]] = {}
    for name, split in SPLITS_BY_WORD.items():
        if named := [path for path in folders if name in words[path] and len(words[path]) <= 2]:
            by_split[split] = (*by_split.get(split, ()), *named)
    return by_split
