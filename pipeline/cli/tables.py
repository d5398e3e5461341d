"""Records as lines for the terminal."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size

from pipeline.messages.display import brief


def as_json(row: Mapping[str, Any]) -> str:
    """Returns a row as a line of JSON. It also escapes the unprintables that JSON allows."""
    text = json.dumps(row, ensure_ascii=False)
    return re.sub(
        r"[^ -~]",
        lambda match: match[0] if match[0].isprintable() else json.dumps(match[0])[1:-1],
        text,
    )


def as_table(rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Yields a line for each record if the table fits the terminal, or else for each value."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    terminal_width = shutil.get_terminal_size((120, 0)).columns
    lines = [
        [brief(name) for name in names],
        *([brief(row.get(name, "")) for name in names] for row in rows),
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    if sum(widths) + 2 * len(widths) <= terminal_width:
        yield from ("  ".join(map(set_cell_size, line, widths)).rstrip() for line in lines)
        return
    width = max(map(cell_len, lines[0]))
    for number, row in enumerate(rows, 1):
        yield f"Record {number}"
        for name, value in row.items():
            text = brief(value, max(terminal_width - width - 4, 20))
            yield f"  {set_cell_size(brief(name), width)}  {text}"
