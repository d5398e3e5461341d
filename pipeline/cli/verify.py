"""Recheck an output's checksums, counts, schema and graph."""

import argparse

from pipeline.cli.terminal import Terminal
from pipeline.errors import DataError
from pipeline.runtime import paths

_MAX_FAULTS = 20


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", metavar="DIR", help="the folder of an output")


def execute(flags: argparse.Namespace, beam_flags: list[str], terminal: Terminal) -> None:
    from pipeline.output import verification
    from pipeline.runtime import failures, runners

    runners.Runner.from_flags(beam_flags, flags.own)
    with failures.plain_errors():
        faults = list(verification.faults(paths.folder_at(flags.output)))
    if faults:
        more = [f"and {len(faults) - _MAX_FAULTS:,} more"] * (len(faults) > _MAX_FAULTS)
        raise DataError(
            "\n  ".join([f"{flags.output} is not whole:", *faults[:_MAX_FAULTS], *more])
        )
    terminal.say(f"{flags.output} is whole: checksums, counts, schema and graph agree.")
