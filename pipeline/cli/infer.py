"""Print the config that `run` would infer, with comments."""

import argparse
from pathlib import Path

from pipeline.cli.flags import add_config_flags, config_from
from pipeline.cli.terminal import Terminal
from pipeline.config import rendering

SCHEMA = Path(rendering.__file__).with_name("schema.json")
"""The JSON Schema with which editors complete and check a config's keys."""


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_config_flags(parser)


def execute(flags: argparse.Namespace, beam_flags: list[str], terminal: Terminal) -> None:
    config = config_from(flags, beam_flags)

    from pipeline.input import layouts
    from pipeline.plan import infer, plan
    from pipeline.runtime import failures, runners

    runners.Runner.from_flags(beam_flags, flags.own)
    with failures.plain_errors():
        listing = layouts.listed(config)
        resolved = infer.resolve(listing.config, listing.files)
        resolved.findings += listing.findings
    with resolved.stops_first():
        plan.Plan.of(resolved.config)
    terminal.say(f"# yaml-language-server: $schema={SCHEMA.as_uri()}")
    terminal.say("# Inferred from a sample. Edit it, and give it to `run` as --config.")
    for finding in resolved.findings:
        terminal.say(f"# [{finding.code}] {finding.message}")
        for when, setting in finding.choices.items():
            terminal.say(f"#   {when}: {setting}")
    for (_, name), reason in resolved.reasons.items():
        if name not in resolved.config.columns:
            terminal.say(f"# Column {name!r} is {reason}.")
    terminal.say(rendering.render(resolved.config, resolved.reasons).rstrip())
    # The config above holds one reading of each column in doubt, which no script may take unseen.
    config.checks.changed(fail_on=()).passed(resolved.findings)
