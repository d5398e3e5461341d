"""Score files with an output's graph and an exported model, and write the answers as Parquet."""

import argparse

from pipeline.cli.flags import add_input_flags, add_switch, config_from
from pipeline.cli.terminal import Terminal
from pipeline.output import summary


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("transform_from", metavar="DIR", help="the folder of an output")
    parser.add_argument(
        "--model",
        metavar="DIR",
        help="a model that was exported with it. By default the answers are the features",
    )
    add_input_flags(parser)
    parser.add_argument(
        "--past",
        metavar="GLOB",
        action="append",
        help="files of earlier rows, for histories and windows. May be repeated",
    )
    parser.add_argument(
        "--carry",
        metavar="NAME",
        action="append",
        help="a column to write beside the answers. May be repeated",
    )
    parser.add_argument(
        "--output", metavar="DIR", default="scores", help="the folder to write. By default scores"
    )
    add_switch(parser, "--overwrite", "replace earlier scores")
    parser.epilog = "All of Beam's flags apply too, such as --runner and --temp_location."


def execute(flags: argparse.Namespace, beam_flags: list[str], terminal: Terminal) -> None:
    config = config_from(flags, beam_flags)

    from pipeline.launch.prediction import Prediction
    from pipeline.output import scores
    from pipeline.runtime import runners

    runner = runners.Runner.from_flags(beam_flags, flags.own)
    job = Prediction.of(config, flags.model, flags.output, runner, overwrite=flags.overwrite)
    if runner.is_service:
        job_id = job.submit()
        submitted = job_id and f"Submitted the job {job_id}: {runner.console_url(job_id)}"
        terminal.say(submitted or "Wrote the job's template.")
        terminal.say(f"The scores are complete once {flags.output}/{scores.MANIFEST} exists.")
        return
    with terminal.progress():
        manifest = job.run()
    terminal.say(manifest.rows.described("scored"))
    for line in summary.remarks(manifest.findings, manifest.warnings):
        terminal.say(line)
    terminal.say(f"The {manifest.answers:,} answers are in {flags.output}")
