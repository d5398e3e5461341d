"""Write an output's splits as Parquet, ArrayRecord or HDF5."""

import argparse
from pathlib import Path

from pipeline import paths
from pipeline.errors import ConfigError
from pipeline.terminal import Terminal
from transforms.options import suggest


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DIR", help="the folder of an output")
    parser.add_argument(
        "--to", metavar="FORMAT", required=True, help="parquet, array_record or hdf5"
    )
    parser.add_argument("--output", metavar="DIR", required=True, help="a new local folder")
    parser.add_argument(
        "--ctc",
        metavar="FEATURE",
        help="for HDF5, the feature of frames to train CTC on, if several could be",
    )
    parser.add_argument(
        "--time_major", action="store_true", help="for HDF5, frames as [time, batch, ...]"
    )


def execute(flags: argparse.Namespace, beam_flags: list[str], terminal: Terminal) -> None:
    if beam_flags:
        raise ConfigError(f"Unknown flag {beam_flags[0]}. See `recordmill export --help`.")
    if "://" in flags.output:
        raise ConfigError("An export is written to a disk. Give `--output` a local folder.")
    if flags.to == "hdf5":
        _to_hdf5(flags, terminal)
        return
    from pipeline.dataset.exports import EXPORTS
    from pipeline.dataset.files import Files

    if flags.to not in EXPORTS:
        raise ConfigError(f"Unknown format {flags.to!r}. {suggest(flags.to, [*EXPORTS, 'hdf5'])}")
    if flags.ctc or flags.time_major:
        raise ConfigError("`--ctc` and `--time_major` are for HDF5, which pads its lists.")
    counts = EXPORTS[flags.to](Files(paths.folder_at(flags.data))).to(Path(flags.output))
    listed = ", ".join(f"{count:,} in {split}" for split, count in counts.items())
    terminal.say(f"The records are in {flags.output}: {listed}.")


def _to_hdf5(flags: argparse.Namespace, terminal: Terminal) -> None:
    """HDF5 holds padded batches, where the other formats hold records."""
    from pipeline.dataset import Dataset, hdf5
    from pipeline.output.manifest import Manifest

    data = Dataset(flags.data)
    manifest = Manifest.model_validate(data.manifest)
    frames = flags.ctc or hdf5.frames_of(manifest)
    for line in hdf5.export(
        data, manifest, Path(flags.output), frames, time_major=flags.time_major
    ):
        terminal.say(line)
