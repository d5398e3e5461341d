"""Turn raw files into split, sharded TFRecords and a tf.Transform graph."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.cli.flags import add_config_flags, config_from
from pipeline.cli.summary import summary
from pipeline.cli.terminal import Terminal

if TYPE_CHECKING:
    from pipeline.planning.inference import Resolved

SAMPLE = Path(__file__).parents[1] / "sample" / "config.yaml"
_MAX_CHOICES = 40


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_config_flags(parser)
    parser.add_argument("--output", metavar="DIR", default="output", help="default: output")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier output")
    parser.epilog = "All of Beam's flags apply too, such as --runner and --temp_location."


def execute(flags: argparse.Namespace, beam_flags: list[str], terminal: Terminal) -> None:
    if not flags.config and not config_from(flags).input.files:
        flags.config = str(SAMPLE)
        terminal.say("No input was given, so this runs the packaged sample: a generated table.")
    config = config_from(flags)

    from pipeline import launch
    from pipeline.runtime import runners

    runner = runners.Runner.from_flags(beam_flags, flags.own)
    job = launch.Launch.of(config, flags.output, runner, overwrite=flags.overwrite)
    output = job.context.staging.output
    shown = os.path.relpath(output) if output.startswith(os.getcwd() + os.sep) else output
    if job.finished:
        terminal.say(f"{shown} is up to date.")
        return
    for line in _choices(job.resolved):
        terminal.say(line)
    if runner.is_service:
        job_id = job.submit()
        terminal.say(f"Submitted the job {job_id}." if job_id else "Wrote the job's template.")
        terminal.say(f"The output is complete once {shown}/manifest.json exists.")
        return
    with terminal.progress():
        manifest = job.run()
    terminal.say(summary(manifest, shown))


def _choices(resolved: "Resolved") -> Iterator[str]:
    config, reasons = resolved.config, resolved.reasons
    explained = {name for _, name in reasons}
    names = [name for name in config.columns if name in explained]
    if not names:
        return
    yield "Inferred from a sample (`recordmill infer` prints this as a config to edit):"
    width = min(max(map(len, names)), 32)
    for name in names[:_MAX_CHOICES]:
        op = (config.features or {})[name][0].op if ("features", name) in reasons else ""
        remark = "; ".join(filter(None, [op, reasons.get(("columns", name))]))
        yield f"  {name:{width}}  {config.columns[name].type:9}  {remark}"
    if len(names) > _MAX_CHOICES:
        yield f"  and {len(names) - _MAX_CHOICES:,} more"
