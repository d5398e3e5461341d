"""Turn raw files into split, sharded TFRecords and a tf.Transform graph."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.cli.flags import add_config_flags, add_switch, config_from
from pipeline.cli.terminal import Terminal
from pipeline.config.model import Config
from pipeline.errors import ConfigError
from pipeline.output.summary import summary

if TYPE_CHECKING:
    from pipeline.plan.infer.resolved import Resolved
    from pipeline.runtime.runners import Runner

SAMPLE = Path(__file__).parents[1] / "sample" / "config.yaml"
_MAX_CHOICES = 40


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_config_flags(parser)
    parser.add_argument(
        "--output", metavar="DIR", default="output", help="the folder to write. By default output"
    )
    add_switch(parser, "--overwrite", "replace an earlier output")
    add_switch(parser, "--append", "add the files that the output has not seen, and fit nothing")
    parser.add_argument(
        "--cache", metavar="DIR", help="keep the parsed rows here, for runs with other features"
    )
    add_switch(parser, "--dry_run", "try the config on the first rows, and write nothing")
    parser.epilog = "All of Beam's flags apply too, such as --runner and --temp_location."


def execute(flags: argparse.Namespace, beam_flags: list[str], terminal: Terminal) -> None:
    if flags.append and flags.dry_run:
        raise ConfigError("`--dry_run` fits a graph of its own, so it cannot try `--append`.")
    if not (flags.config or flags.append) and not config_from(flags, beam_flags).input.files:
        flags.config = str(SAMPLE)
        terminal.say("No input was given, so this runs the packaged sample: a generated table.")
    config = config_from(flags, beam_flags)

    from pipeline.launch import launcher
    from pipeline.runtime import runners

    runner = runners.Runner.from_flags(beam_flags, flags.own)
    if flags.dry_run:
        _dry_run(config, flags.output, runner, terminal)
        return
    job = launcher.Launch.of(
        config,
        flags.output,
        runner,
        overwrite=flags.overwrite,
        append=flags.append,
        cache=flags.cache,
    )
    output = job.context.destination.output
    shown_path = os.path.relpath(output) if output.startswith(os.getcwd() + os.sep) else output
    if job.finished and not runner.makes_template:
        terminal.say(job.verdict_on(shown_path))
        return
    for line in _choices(job.resolved):
        terminal.say(line)
    if runner.is_service:
        job_id = job.submit(explain=terminal.note)
        submitted = job_id and f"Submitted the job {job_id}: {runner.console_url(job_id)}"
        terminal.say(submitted or "Wrote the job's template.")
        terminal.say(f"The output is complete once {shown_path}/manifest.json exists.")
        return
    with terminal.progress():
        manifest = job.run(explain=terminal.note)
    if earlier_rows := job.context.destination.earlier_rows:
        rows, files = manifest.rows.written - sum(earlier_rows.values()), len(job.resolved.sources)
        terminal.say(f"Appended {rows:,} rows of {files:,} new file{'s' * (files != 1)}. In all:")
    terminal.say(
        summary(manifest, shown_path) if job.wrote(manifest) else job.verdict_on(shown_path)
    )
    if cache := job.context.checkpoints.cache:
        terminal.say(cache.summary())


def _dry_run(config: Config, output: str, runner: "Runner", terminal: Terminal) -> None:
    from pipeline.cli.tables import as_table
    from pipeline.launch.dry_run import try_config

    trial = try_config(config, output, runner)
    lines = [*_choices(trial.resolved), "The first rows, as they are read:", *as_table(trial.raw)]
    lines += ["The same rows, as they would be stored:", *as_table(trial.stored)]
    lines += [f"Warning: {warning}" for warning in trial.warnings[:_MAX_CHOICES]]
    terminal.say("\n".join(lines))
    terminal.say(
        f"The config works on the first {trial.rows_read:,} rows, and was fitted on those only."
        " Nothing was written."
    )


def _choices(resolved: "Resolved") -> Iterator[str]:
    config, reasons = resolved.config, resolved.reasons
    explained = dict.fromkeys(name for _, name in reasons)
    names = [name for name in {**config.columns, **explained} if name in explained]
    if not names:
        return
    yield "Inferred from a sample (`recordmill infer` prints this as a config to edit):"
    width = min(max(map(len, names)), 32)
    origins = dict.fromkeys(config.joined_columns, "joined")
    origins |= dict.fromkeys(config.history, "history") | dict.fromkeys(config.derive, "derived")
    for name in names[:_MAX_CHOICES]:
        op = (config.features or {})[name][0].op if ("features", name) in reasons else ""
        remark = "; ".join(filter(None, [op, reasons.get(("columns", name))]))
        kind = config.columns[name].type if name in config.columns else origins.get(name, "")
        yield f"  {name:{width}}  {kind:9}  {remark}"
    if len(names) > _MAX_CHOICES:
        yield f"  and {len(names) - _MAX_CHOICES:,} more"
