"""Times whole processes, and samples their memory."""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

HERE = Path(__file__).parent
Command = Sequence[object]


@dataclass(frozen=True)
class Measure:
    seconds: float
    gigabytes: float
    scratch_bytes: int


@dataclass(frozen=True)
class OnOneCore:
    command: Command


def measure(program: Command | OnOneCore, output: Path) -> Measure:
    """Runs Python. The memory is the peak of the resident sets of all its processes together."""
    is_pinned = isinstance(program, OnOneCore)
    prefix = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))] if is_pinned else []
    arguments = program.command if is_pinned else program
    command = [str(one) for one in [*prefix, sys.executable, *arguments, output]]
    start, memory, scratch = time.perf_counter(), 0, 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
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
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not is_time():
            if process.poll() is not None:
                raise SystemExit(f"It ended before it was killed: {' '.join(command)}")
            time.sleep(0.05)
        process.kill()


def _scratch_bytes(output: Path) -> int:
    folders = output.glob(".recordmill/*/scratch")
    return sum(entry.stat().st_size for folder in folders for entry in os.scandir(folder))


def compare(
    commands: Mapping[str, Command | OnOneCore], outputs: Path, repeats: int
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
