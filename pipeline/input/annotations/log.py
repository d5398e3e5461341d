"""What became of the boxes and masks of some images."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

_MAX_EXAMPLES = 3


@dataclass
class AnnotationLog:
    """A box is no row, so boxes are counted apart.

    Attributes:
        boxes: How many boxes were read.
        reasons: The rejected boxes, by reason.
        rejects: Those boxes, as `rejected/` lists them. A merged log keeps only the first few.
        unannotated: How many images have no annotation file, and so no object.
        in_doubt: The first images that EXIF turns, and whose annotation does not tell its frame.
    """

    boxes: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    rejects: list[dict[str, Any]] = field(default_factory=list)
    unannotated: int = 0
    in_doubt: list[str] = field(default_factory=list)

    def reject(self, file: str, line: int, reason: str, text: str) -> None:
        """Counts and lists a box that is not stored."""
        self.reasons[reason] += 1
        self.rejects.append(
            {"file": file, "line": line, "column": "boxes", "reason": reason, "text": text}
        )

    @staticmethod
    def merge(parts: Iterable["AnnotationLog"]) -> "AnnotationLog":
        """Adds up counts, and keeps the first examples."""
        total = AnnotationLog()
        for part in parts:
            total.boxes += part.boxes
            total.reasons.update(part.reasons)
            total.rejects += part.rejects
            total.unannotated += part.unannotated
            total.in_doubt += part.in_doubt
        total.rejects.sort(key=lambda reject: tuple(reject.values()))
        total.rejects, total.in_doubt = (
            total.rejects[:_MAX_EXAMPLES],
            sorted(total.in_doubt)[:_MAX_EXAMPLES],
        )
        return total
