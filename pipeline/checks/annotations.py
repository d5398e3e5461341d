"""Findings on boxes and masks."""

from collections.abc import Iterator

import pyarrow.compute as pc

from pipeline.input.annotations.log import AnnotationLog
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.output import layout
from pipeline.plan.plan import Plan
from pipeline.prepare.result import Prepared
from pipeline.rows import words
from transforms.columns import arrays, boxes

_FEW_BOXES = 5


def findings(plan: Plan, prepared: Prepared) -> Iterator[Finding]:
    """Yields all findings. Rows that are only scored need no annotation."""
    log = prepared.row_counts.annotations
    if plan.config.scores:
        return
    yield from _rejected_boxes(log, plan.config.input.max_rejected)
    if log.in_doubt:
        yield Finding(
            "turned_images",
            f"EXIF turns or mirrors images such as {advice.listed(log.in_doubt)}, and nothing tells"
            " on which pixels their boxes or masks were drawn. The report shows the result.",
            {
                "If on the photo as a viewer shows it": advice.setting(
                    "input", {"drawn_on": "upright"}
                ),
                "If on the pixels as they are stored": advice.setting(
                    "input", {"drawn_on": "stored"}
                ),
            },
        )
    if log.unannotated:
        yield _unlabelled(plan, prepared, log.unannotated)
    if boxes.CLASS_IDS in plan.config.targets.labels:
        yield from _class_spellings(plan, prepared)


def _unlabelled(plan: Plan, prepared: Prepared, unlabelled: int) -> Finding:
    """A few images without labels are background. Most, or a whole given split, are a mistake."""
    images, by_split = prepared.row_counts.read, prepared.split_counts
    counts = {"images": unlabelled}
    subject = f"{unlabelled:,} of {images:,} images have no file of labels"
    bare_splits = [
        split
        for split, rows in by_split.rows.items()
        if 0 < rows <= unlabelled and not by_split.class_counts(boxes.CLASS_IDS, split)
    ]
    if bare_splits and plan.config.input.is_split:
        subject += f", and the split {min(bare_splits)!r} has no box"
    elif 2 * unlabelled <= images:
        message = f"{subject}, and are stored with no box."
        return Finding("background_images", message, counts=counts)
    message = f"{subject}. If they are yet to be labelled, leave them out of the input."
    return Finding("mostly_unlabelled", message, counts=counts)


def _rejected_boxes(log: AnnotationLog, allowed: float) -> Iterator[Finding]:
    """Many bad boxes come of a wrong convention, which would leave the other boxes wrong too."""
    rejected = log.reasons.total()
    if not rejected:
        return
    reason, count = min(log.reasons.items(), key=lambda item: (-item[1], item[0]))
    example, counts = log.rejects[0], {"boxes": log.boxes, "rejected": rejected}
    message = (
        f"{rejected:,} of {log.boxes:,} boxes were rejected, and their images kept. The commonest"
        f" reason ({count:,}): the image {reason}."
        f" The first is in {example['file']}: {example['text'][:120]!r}."
    )
    if rejected >= _FEW_BOXES and rejected > allowed * log.boxes:
        share = min(round(2 * rejected / log.boxes + 0.01, 2), 1)
        choice = {"If the other boxes are right": advice.setting("input", {"max_rejected": share})}
        advice_text = " Check the order of the corners, and whether two of them are a size."
        yield Finding("bad_boxes", message + advice_text, choice, counts=counts)
    else:
        yield Finding(
            "rejected_boxes", f"{message} They are listed under {layout.REJECTED}/.", counts=counts
        )


def _class_spellings(plan: Plan, prepared: Prepared) -> Iterator[Finding]:
    classes = prepared.split_counts.classes
    classes = classes.filter(pc.field("label") == boxes.CLASS_IDS)
    counts = arrays.summed(classes.select(["class", "rows"]))
    if spellings := words.usual_spellings(*map(arrays.flat, counts.columns)):
        name = plan.dag.features[boxes.CLASS_IDS].columns[0].name
        column, (rarer, usual) = plan.config.columns[name], min(spellings.items())
        merged = advice.for_spelling(name, column.changed(replace=column.replace | spellings))
        yield Finding(
            "class_spellings",
            f"Boxes have classes such as {rarer!r} and {usual!r}, which differ only in spelling.",
            {"If they are the same": merged},
            (name,),
        )
