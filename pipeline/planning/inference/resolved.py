"""What inference gives."""

from dataclasses import dataclass, field

from pipeline.config.model import Config
from pipeline.formats.sources import Source
from pipeline.planning.inference.expectations import Expectations


@dataclass
class Resolved:
    """A config with no gaps, and the reason for each choice by section and key.

    Attributes:
        expected: What the job must check of all rows, if a choice rests on only some of them.
    """

    config: Config
    sources: list[Source]
    reasons: dict[tuple[str, str], str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    expected: Expectations | None = None
