"""Writes the reference pages and the config's JSON Schema from the code.

Usage: python -m docs.reference.generate
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from docs.reference.docstrings import described_keys, op_classes, summary_of
from docs.reference.schema import config_schema
from pipeline.cli.commands import COMMANDS
from pipeline.config import filters, history, join, labels, model, sample
from pipeline.config.checks import Checks
from pipeline.config.input import Input
from pipeline.config.shapes import SHAPES
from pipeline.config.splits import METHODS
from pipeline.messages.findings import OUTCOMES
from transforms.columns.spelling import Column
from transforms.ops import OPS
from transforms.ops.base import Op
from transforms.options import Options
from transforms.sql.functions import FUNCTIONS

ROOT = Path(__file__).parents[2]
NOTICE = "<!-- Written by docs/reference/generate.py. Change the docstrings, and run that. -->"


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [list(header), *([cell.replace("|", r"\|") for cell in row] for row in rows)]
    lines.insert(1, ["---"] * len(lines[0]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def choices_in(schema: dict[str, Any]) -> list[str]:
    """Returns the values that a key takes, if they are few."""
    parts = [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]
    own = ["a space" if one == " " else f"`{one}`" for one in schema.get("enum", ())]
    return list(dict.fromkeys([*own, *(one for part in parts for one in choices_in(part))]))


def keys_of(options: type[Options], schema: dict[str, Any], without: Iterable[str] = ()) -> str:
    """Returns the table of a section's keys."""
    properties, rows = schema["$defs"].get(options.__name__, schema)["properties"], []
    fields = dict(zip(options.config_keys(), options.model_fields.values(), strict=True))
    for name, meaning in described_keys(options).items():
        if name in without:
            continue
        if choices := choices_in(properties[name]):
            meaning += f" It takes {', '.join(choices[:-1])} or {choices[-1]}."
        default, is_required = (
            properties[name].get("default"),
            fields[name].is_required(),
        )
        spelt = default if isinstance(default, str) else json.dumps(default).replace('"', "")
        shown = "" if default in (None, "", [], {}) else f"`{spelt}`"
        rows.append([f"`{name}`", "required" if is_required else shown, meaning])
    return table(["Key", "Default", "Meaning"], rows) if rows else ""


def config_page(schema: dict[str, Any]) -> Iterator[str]:
    yield "# Config keys"
    yield (
        "A config is YAML, and relative paths in it start at its folder. Flags win over it, and"
        " `--set split.seed=3` sets any key. The [tutorial](../tutorial.md) writes one."
    )
    sections = {
        "Top level": model.Config,
        "`input`": Input,
        "`columns`": Column,
        "`boxes`": model.BoxColumns,
        "`join`": join.Join,
        "`history`": history.History,
        "`sample`": sample.Sample,
        "`label`": labels.Label,
        "`filters`": filters.Filter,
        "`filters`, in SQL": filters.Where,
        **{f"`{key}`": shape for key, shape in SHAPES.items()},
        "`output`": model.Output,
        "`checks`": Checks,
    }
    for title, options in sections.items():
        inherited = Input.model_fields if options is join.Join else ()
        yield from [f"## {title}", summary_of(options), keys_of(options, schema, inherited)]
    yield from ["## `split`", keys_of(METHODS["last"], schema)]
    yield table(
        ["Method", "Meaning"], ([f"`{name}`", summary_of(one)] for name, one in METHODS.items())
    )


def ops_page(schema: dict[str, Any]) -> Iterator[str]:
    yield "# Ops"
    yield "[Features](../features.md) shows how to use them. Any op takes these keys."
    yield keys_of(OPS["keep"], schema)  # It has no others.
    for title, (_, op) in op_classes().items():
        yield f"## {title}"
        yield f"{summary_of(op)} It takes these types: {', '.join(op.takes)}."
        yield keys_of(op, schema, Op.model_fields)


def sql_page() -> Iterator[str]:
    yield "# SQL operators and functions"
    yield (
        "They mean what they do in DuckDB, but for"
        " [a few differences](../derived.md#differences-from-duckdb). `ANY` is the same type"
        " throughout a call, `TEXT` is any type that can be cast to VARCHAR, and a parameter in"
        " lower case must be a literal."
    )
    rows = (
        [f"`{name}`", ", ".join(f"`{one} → {one.gives}`" for one in overloads)]
        for name, overloads in FUNCTIONS.items()
    )
    yield table(["Name", "Takes and gives"], rows)


def findings_page() -> Iterator[str]:
    yield "# Findings"
    yield (
        "```text\nchecks:\n  fail_on: [drift, mostly_empty]\n"
        "  allow: {label_leak: [status], drift: [order_id]}\n  min_rows: 500\n```"
    )
    yield (
        "Whatever a run notices has a code, and one of three outcomes. The manifest keeps these as"
        " `findings`. `checks.fail_on` makes a note or a mend stop the run, which suits scheduled"
        " builds and appends. `checks.allow` lets a code pass, for some columns or, with `true`,"
        " for all. An append keeps the `checks` of its output, unless it sets others."
    )
    outcomes = {
        "Stops": "The run publishes nothing, exits with 1, and prints the settings to choose from.",
        "Mends": "There is one sensible reading. The run takes it, and says so in a line.",
        "Notes": "The values are right, and the data is notable. The run prints a warning.",
    }
    for (title, meaning), codes in zip(outcomes.items(), OUTCOMES.values(), strict=True):
        yield from (f"## {title}", meaning)
        yield table(["Code", "Cause"], ([f"`{code}`", cause] for code, cause in codes.items()))


def commands_page() -> Iterator[str]:
    yield "# Commands"
    yield (
        "`python -m pipeline COMMAND` is the same as `recordmill COMMAND`. The exit status is 0"
        " when done, 1 if the data or the run failed, and 2 if the flags or the config are wrong."
        " With any command, `--verbose` adds tracebacks and the logs of Beam and TensorFlow."
    )
    for name, module in COMMANDS.items():
        parser = argparse.ArgumentParser(add_help=False)
        module.add_flags(parser)
        rows = ([f"`{usage_of(flag)}`", flag.help or ""] for flag in parser._actions)
        yield from [f"## `recordmill {name}`", f"{module.__doc__} {parser.epilog or ''}".strip()]
        yield table(["Flag", "Meaning"], rows)


def usage_of(flag: argparse.Action) -> str:
    value = flag.metavar or "|".join(flag.choices or [flag.dest.upper()])
    is_switch = flag.nargs in (0, "?")
    return " ".join([*flag.option_strings, *([] if is_switch else [str(value)])])


def files() -> dict[str, str]:
    """Returns the text of each file, by its path in the project."""
    schema = config_schema()
    pages = {
        "config": config_page(schema),
        "ops": ops_page(schema),
        "sql": sql_page(),
        "findings": findings_page(),
        "commands": commands_page(),
    }
    texts = {
        f"docs/reference/{name}.md": "\n\n".join(filter(None, [NOTICE, *parts])) + "\n"
        for name, parts in pages.items()
    }
    return texts | {"pipeline/config/schema.json": json.dumps(schema, indent=1) + "\n"}


if __name__ == "__main__":
    for path, text in files().items():
        (ROOT / path).write_text(text)
