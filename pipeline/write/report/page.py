"""Renders `report.html`."""

import posixpath
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from pipeline.messages.display import brief
from pipeline.output.manifest import Manifest
from pipeline.write.report import charts
from pipeline.write.report.cards import MAX_SPLITS, Card
from pipeline.write.report.tokens import token_counts

_MAX_CLASSES, _MAX_LABELS = 20, 20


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
    class_counts = {
        label: {split: manifest.class_counts(label, split) for split in filled}
        for label in manifest.targets.labels[:_MAX_LABELS]
        if manifest.class_counts(label, filled[0])
    }
    page = environment.get_template("report.html").render(
        manifest.as_dict(),
        name=posixpath.basename(output),
        colours={name: index for index, name in enumerate(filled[:MAX_SPLITS])},
        targets=manifest.targets,
        class_counts=class_counts,
        token_counts=list(token_counts(manifest)),
        max_classes=_MAX_CLASSES,
        mends=[finding.message for finding in manifest.findings if finding.outcome == "mend"],
        cards=cards,
        examples=rows,
        rejects=rejects,
        height=charts.HEIGHT,
    )
    return page.encode()
