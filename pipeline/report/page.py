"""Renders `report.html`."""

import posixpath
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from pipeline.formats.display import brief
from pipeline.output.manifest import Manifest
from pipeline.report import charts
from pipeline.report.cards import MAX_SPLITS, Card

_MAX_CLASSES = 20


def render(
    manifest: Manifest,
    output: str,
    cards: Sequence[Card],
    rows: Sequence[Mapping[str, Any]],
    rejects: Sequence[Mapping[str, Any]],
) -> bytes:
    """Returns the page, with some stored `rows` and the first `rejects` as examples."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "count": "{:,}".format,
        "share": "{:.1%}".format,
        "brief": brief,
        "literal": repr,
    }
    filled = [name for name, split in manifest.splits.items() if split.records]
    counts = manifest.splits[filled[0]].classes or {}
    page = environment.get_template("report.html").render(
        manifest.as_dict(),
        name=posixpath.basename(output),
        colours={name: index for index, name in enumerate(filled[:MAX_SPLITS])},
        classes=sorted(counts, key=lambda name: -counts[name])[:_MAX_CLASSES],
        class_count=len(counts),
        cards=cards,
        examples=rows,
        rejects=rejects,
        height=charts.HEIGHT,
    )
    return page.encode()
