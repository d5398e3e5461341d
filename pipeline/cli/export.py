"""Write an output's splits as Parquet, ArrayRecord or HDF5."""

import argparse
from pathlib import Path

from pipeline.cli.terminal import Terminal
from pipeline.errors import ConfigError
from pipeline.runtime import paths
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
    from pipeline.dataset.export import EXPORTS
    from pipeline.dataset.files import Files

    if flags.to not in EXPORTS:
        raise ConfigError(f"Unknown format {flags.to!r}. {suggest(flags.to, EXPORTS)}")
    owners = {
        option: name for name, export_type in EXPORTS.items() for option in export_type.options
    }
    options = {option: getattr(flags, option) for option in owners if getattr(flags, option)}
    if refused := [option for option in options if option not in EXPORTS[flags.to].options]:
        raise ConfigError(f"`--{refused[0]}` is for `--to {owners[refused[0]]}`.")
    export = EXPORTS[flags.to](Files(paths.folder_at(flags.data)), **options)
    folder = Path(flags.output)
    for note in export.notes(folder):
        terminal.say(note)
    for line in export.to(folder):
        terminal.say(line)
