"""Parses the flags, runs the command that they name, and explains a failure."""

import argparse
import logging
import sys
import traceback
import warnings
from collections.abc import Sequence
from typing import NoReturn

import pipeline
from pipeline.cli import export, infer, predict, run, show, terminal, verify
from pipeline.errors import INTERRUPTED, ConfigError, Error, is_interrupt
from transforms.options import suggest

COMMANDS = {
    "run": run,
    "infer": infer,
    "predict": predict,
    "show": show,
    "verify": verify,
    "export": export,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def execute(arguments: Sequence[str]) -> int:
    """Runs a command, and returns its exit status. An error is printed, not raised."""
    verbose = "--verbose" in arguments
    try:
        flags, beam_flags = _parse(arguments)
        _set_logging(verbose=verbose)
        with terminal.Terminal(quiet=not verbose) as screen:
            COMMANDS[flags.command].execute(flags, beam_flags, screen)
    except BrokenPipeError:
        return 0
    except (Exception, KeyboardInterrupt) as error:
        if verbose:
            traceback.print_exc()
        print(terminal.printable(_message(error)), file=sys.stderr)
        return error.exit_status if isinstance(error, Error) else 1
    return 0


def _parse(arguments: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = _Parser(prog="recordmill", description="Raw CSV or text in, a safe training set out.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {pipeline.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_flags(command)
        command.add_argument("--verbose", action="store_true", help="show logs and tracebacks")
    if arguments and not arguments[0].startswith("-") and arguments[0] not in COMMANDS:
        raise ConfigError(f"Unknown command {arguments[0]!r}. {suggest(arguments[0], COMMANDS)}")
    flags, beam_flags = parser.parse_known_args(arguments)
    flags.own = list(commands.choices[flags.command]._option_string_actions)
    return flags, beam_flags


def _set_logging(*, verbose: bool) -> None:
    logging.basicConfig(level=logging.INFO if verbose else logging.CRITICAL)
    if not verbose:
        warnings.simplefilter("ignore")


def _message(error: BaseException) -> str:
    if is_interrupt(error):
        return INTERRUPTED
    if isinstance(error, Error):
        return f"Error: {error}"
    last_line = (str(error).strip().splitlines() or [""])[-1]
    return f"Error: {type(error).__name__}: {last_line[:500]}\nGive `--verbose` for the traceback."
