"""Times whole processes, and samples their memory."""

import compileall
import contextlib
import io
import os
import re
import shutil
import statistics
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

HERE = Path(__file__).parent
Command = Sequence[object]

RELEASE = "bd57fce"
"""The release with whose speed some targets compare."""

_SAMPLES_A_SECOND = 20
_SILENT: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@dataclass(frozen=True)
class Measure:
    seconds: float
    gigabytes: float
    scratch_bytes: int


@dataclass(frozen=True)
class Placed:
    """A command that runs on one core, or in a folder of other code."""

    command: Command
    on_one_core: bool = False
    folder: Path | None = None

    def arguments(self, output: Path) -> list[str]:
        core = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))] if self.on_one_core else []
        return [str(part) for part in [*core, sys.executable, *self.command, output]]


def at_release(command: Command, folder: Path) -> Placed:
    """Returns a command that runs the code of the `RELEASE`, which it takes from git."""
    code = folder / RELEASE
    if not code.exists():
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=HERE.parent)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(code, filter="data")
        compileall.compile_dir(code, quiet=1)
    return Placed(command, folder=code)


def share_with_gil(program: Placed, output: Path) -> float:
    """Returns the share of py-spy's samples of a run in which a thread holds the GIL."""
    shutil.rmtree(output, ignore_errors=True)
    py_spy, stacks = Path(sys.executable).with_name("py-spy"), output.with_suffix(".stacks")
    process, start = subprocess.Popen(program.arguments(output), **_SILENT), time.perf_counter()
    while Path(f"/proc/{process.pid}/comm").read_text().startswith("taskset"):
        time.sleep(0.01)
    options = ["--gil", "--format=raw", f"--rate={_SAMPLES_A_SECOND}", f"--output={stacks}"]
    subprocess.run([py_spy, "record", *options, f"--pid={process.pid}"], check=True, **_SILENT)
    if process.wait():
        raise SystemExit("The job failed under py-spy.")
    held = sum(map(int, re.findall(r" (\d+)$", stacks.read_text(), re.MULTILINE)))
    return held / _SAMPLES_A_SECOND / (time.perf_counter() - start)


def measure(program: Command | Placed, output: Path) -> Measure:
    """Runs Python. The memory is the peak of the resident sets of all its processes together."""
    program = program if isinstance(program, Placed) else Placed(program)
    command = program.arguments(output)
    start, memory, scratch = time.perf_counter(), 0, 0
    process = psutil.Popen(command, cwd=program.folder, **_SILENT)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error, OSError):
            family = [process, *process.children(recursive=True)]
            memory = max(memory, sum(one.memory_info().rss for one in family))
            scratch = max(scratch, _scratch_bytes(output))
        with contextlib.suppress(psutil.TimeoutExpired):
            process.wait(0.1)
    if process.wait():
        raise SystemExit(f"Failed: {' '.join(command)}")
    return Measure(time.perf_counter() - start, memory / 1e9, scratch)


def kill_when(arguments: Command, output: Path, is_time: Callable[[], bool]) -> None:
    """Runs Python, and kills it at some point."""
    command = [str(one) for one in [sys.executable, *arguments, output]]
    with subprocess.Popen(command, **_SILENT) as process:
        while not is_time():
            if process.poll() is not None:
                raise SystemExit(f"It ended before it was killed: {' '.join(command)}")
            time.sleep(0.05)
        process.kill()


def _scratch_bytes(output: Path) -> int:
    folders = output.glob(".recordmill/*/scratch")
    return sum(entry.stat().st_size for folder in folders for entry in os.scandir(folder))


def compare(
    commands: Mapping[str, Command | Placed], outputs: Path, repeats: int
) -> dict[str, Measure]:
    """Runs the commands in turn, each with a new output folder as its last argument.

    Prints the median time, its ratio to the first command's, and the peak memory.
    """
    runs: dict[str, list[Measure]] = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            shutil.rmtree(outputs / name, ignore_errors=True)
            os.sync()  # Or one program pays for writing back the files of the one before it.
            runs[name].append(measure(command, outputs / name))
    results = {
        name: Measure(
            statistics.median(run.seconds for run in own),
            max(run.gigabytes for run in own),
            max(run.scratch_bytes for run in own),
        )
        for name, own in runs.items()
    }
    first = next(iter(results.values())).seconds
    for name, one in results.items():
        ratio = one.seconds / first
        print(f"{name:18} {one.seconds:7.1f} s {ratio:6.2f}x {one.gigabytes:5.2f} GB", flush=True)
    return results


def recordmill(*flags: object) -> Command:
    return ["-m", "pipeline.run", "--runner=DirectRunner", *flags, "--output"]


def shards_of(output: Path) -> list[str]:
    """Lists the record files of Recordmill or of a peer."""
    patterns = ("train*", "eval*", "test*", "*/data.tfrecords*")
    return [str(path) for one in patterns for path in output.glob(one) if path.is_file()]
