"""Write an output's splits as HDF5."""

import argparse
from pathlib import Path

from pipeline.cli.terminal import Terminal
from pipeline.errors import ConfigError


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DIR")
    parser.add_argument("--to", choices=["hdf5"], required=True)
    parser.add_argument("--output", metavar="DIR", required=True, help="a new local folder")
    parser.add_argument(
        "--ctc",
        metavar="FEATURE",
        help="the frames that the label transcribes, if that is not plain",
    )
    parser.add_argument("--time_major", action="store_true", help="frames as [time, batch, ...]")


def execute(flags: argparse.Namespace, beam_flags: list[str], terminal: Terminal) -> None:
    if beam_flags:
        raise ConfigError(f"Unknown flag {beam_flags[0]}. See `recordmill export --help`.")
    if "://" in flags.output:
        raise ConfigError("HDF5 files are written to a disk. Give `--output` a local folder.")
    from pipeline.dataset import Dataset, hdf5
    from pipeline.output.manifest import Manifest

    data = Dataset(flags.data)
    manifest = Manifest.model_validate(data.manifest)
    frames = flags.ctc or hdf5.frames_of(manifest)
    for line in hdf5.export(
        data, manifest, Path(flags.output), frames, time_major=flags.time_major
    ):
        terminal.say(line)
