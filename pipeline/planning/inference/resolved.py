"""What inference gives."""

from dataclasses import dataclass, field

from pipeline.config.model import Config
from pipeline.formats.sources import Source
from pipeline.planning.inference.expectations import Expectations
from transforms.ops.base import Op
from transforms.pretrained.tokenizer import Tokenizer


@dataclass
class Resolved:
    """A config with no gaps, and the reason for each choice by section and key.

    Attributes:
        expected: What the job must check of all rows, if a choice rests on only some of them.
        side_sources: The files of each join.
        joined_features: Those that are inferred for the columns of side tables.
        tokenizers: The pretrained ones, by feature.
    """

    config: Config
    sources: list[Source]
    reasons: dict[tuple[str, str], str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    expected: Expectations | None = None
    side_sources: list[list[Source]] = field(default_factory=list)
    joined_features: dict[str, tuple[Op, ...]] = field(default_factory=dict)
    tokenizers: dict[str, Tokenizer] = field(default_factory=dict)

    @property
    def all_sources(self) -> list[Source]:
        """The files of the input, and then those of the side tables."""
        return [*self.sources, *(one for files in self.side_sources for one in files)]
