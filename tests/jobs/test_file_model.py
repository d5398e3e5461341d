"""Random commands and changes to the input files, against a model of which rows an output holds."""

import collections
import gzip
import random
import shutil

import pytest

import pipeline
from pipeline.runtime import storage
from tests.harness import ALL_TRAIN, Output

pytestmark = pytest.mark.slow

ROWS_PER_FILE = 12


class World:
    """An input folder and an output. The model knows each file by the number of its content."""

    def __init__(self, folder, seed):
        self.draw, self.input, self.output = random.Random(seed), folder / "in", folder / "out"
        self.input.mkdir()
        self.contents, self.held, self.was_appended = {}, None, False
        self.numbers, self.outcomes = iter(range(1000)), collections.Counter()

    def create(self):
        content = next(self.numbers)
        ids = range(content * ROWS_PER_FILE, (content + 1) * ROWS_PER_FILE)
        (path := self._new_path(".csv")).write_text("n\n" + "".join(f"{n}\n" for n in ids))
        self.contents[path] = content

    def rename(self):
        old = self._any_file()
        self.contents[old.rename(self._new_path("".join(old.suffixes)))] = self.contents.pop(old)

    def copy(self):
        old = self._any_file()
        self.contents[shutil.copy(old, self._new_path("".join(old.suffixes)))] = self.contents[old]

    def compress(self):
        if (old := self._any_file()).suffix == ".csv":
            (new := old.with_suffix(".csv.gz")).write_bytes(gzip.compress(old.read_bytes()))
            self.contents[new] = self.contents.pop(old)
            old.unlink()

    def touch(self):
        self._any_file().touch()

    def delete(self):
        (path := self._any_file()).unlink()
        del self.contents[path]
        if not self.contents:
            self.create()

    def build(self):
        is_blocked = self.held is not None and self.held != self._present
        # Over an output with the same rows, it may be up to date or ask for `--overwrite`.
        may_stop = self.held is not None
        self._run(
            "build", self._present, must_stop=is_blocked or self._has_copies, may_stop=may_stop
        )

    def overwrite(self):
        loses_rows = self.was_appended and not self.held <= self._present
        before = self._files_of_output()
        self._run("overwrite", self._present, must_stop=loses_rows or self._has_copies)
        self.was_appended &= self._files_of_output() == before

    def append(self):
        is_first, before = self.held is None, self._files_of_output()
        rows = self._present | (self.held or set())
        self._run("append", rows, must_stop=is_first and self._has_copies)
        self.was_appended |= self._files_of_output() != before

    def check(self):
        if self.held is not None:
            stored = sorted(Output(self.output).stored()["n"])
            starts = sorted(content * ROWS_PER_FILE for content in self.held)
            assert stored == [start + n for start in starts for n in range(ROWS_PER_FILE)]

    @property
    def _present(self):
        return set(self.contents.values())

    @property
    def _has_copies(self):
        return len(self._present) < len(self.contents)

    def _run(self, command, contents, *, must_stop, may_stop=False):
        config = {"input": {"files": str(self.input)}, "features": {"n": "keep"}}
        flags, before = {} if command == "build" else {command: True}, self._files_of_output()
        try:
            pipeline.build(config | {"split": ALL_TRAIN}, self.output, **flags)
        except pipeline.Error:
            assert must_stop or may_stop
            assert self._files_of_output() == before
            self.outcomes[command, "stopped"] += 1
        else:
            assert not must_stop
            self.held = contents
            self.outcomes[command, "ran"] += 1

    def _files_of_output(self):
        return storage.tree(str(self.output))

    def _any_file(self):
        return self.draw.choice(sorted(self.contents))

    def _new_path(self, suffix):
        return self.input / f"{self.draw.choice('abc')}{next(self.numbers)}{suffix}"


WEIGHTS = {"create": 4, "rename": 2, "copy": 1, "compress": 2, "touch": 1, "delete": 4}
WEIGHTS |= {"build": 1, "append": 4, "overwrite": 3}


@pytest.mark.filterwarnings("ignore:.*was passed over")
def test_the_output_holds_each_row_once_or_the_command_changes_nothing(tmp_path_factory):
    outcomes = collections.Counter()
    for seed in range(6):
        world = World(tmp_path_factory.mktemp("world"), seed)
        world.create()
        for step in world.draw.choices(list(WEIGHTS), list(WEIGHTS.values()), k=30):
            print(seed, step)
            getattr(world, step)()
            world.check()
        outcomes += world.outcomes
    for command in "build", "overwrite":
        assert outcomes[command, "ran"] and outcomes[command, "stopped"]
    assert outcomes["append", "ran"] > 20
