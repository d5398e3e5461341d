"""The result of inference."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from pipeline.config.input import Input
from pipeline.config.model import Config
from pipeline.errors import ConfigError
from pipeline.input.sources import Source
from pipeline.messages.findings import Finding
from pipeline.output import input_files
from pipeline.output.input_files import InputFile
from pipeline.plan.base_output import BaseOutput
from pipeline.plan.infer.verify.expectations import Expectations
from transforms.ops.base import Op
from transforms.pretrained.tokenizer import Tokenizer


@dataclass(frozen=True)
class Inferred:
    """The choices that inference made for the user, which the job checks more strictly.

    Attributes:
        zones: The columns of times for which the config gives no `zone`.
    """

    features: frozenset[str] = frozenset()
    zones: frozenset[str] = frozenset()


@dataclass(frozen=True)
class PastFiles:
    """The files of `past`, and the options to read them with."""

    options: Input
    sources: list[Source]


@dataclass
class Resolved:
    """A complete config, and the reason for each choice by section and key.

    Attributes:
        base: The output whose graph the job applies, if it fits none.
        expected: What the job must check in all rows, if a choice rests on only a sample.
        side_sources: The files of each of the config's `side_tables`.
        joined_features: The features that are inferred for the columns of side tables.
        tokenizers: The pretrained tokenizers, by feature.
        sampled_zones: The zones that the sampled times state, for each column with no `zone`
            setting.
        cell_bytes: The mean size of the sampled cells of each column, including joined columns.
        findings: What listing the files and inference have noticed.
        earlier_files: For an append, the output's list of input files, updated with the current
            input.
    """

    config: Config
    sources: list[Source]
    base: BaseOutput | None = None
    reasons: dict[tuple[str, str], str] = field(default_factory=dict)
    expected: Expectations | None = None
    side_sources: list[list[Source]] = field(default_factory=list)
    joined_features: dict[str, tuple[Op, ...]] = field(default_factory=dict)
    tokenizers: dict[str, Tokenizer] = field(default_factory=dict)
    sampled_zones: dict[str, frozenset[str]] = field(default_factory=dict)
    inferred_features: frozenset[str] = frozenset()
    cell_bytes: dict[str, float] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    earlier_files: list[InputFile] = field(default_factory=list)
    past: PastFiles | None = None

    @property
    def all_sources(self) -> list[Source]:
        """The files of the input, and then those of the side tables and of the past."""
        tables = [*self.side_sources, self.past.sources if self.past else []]
        return [*self.sources, *(source for files in tables for source in files)]

    @property
    def input_files(self) -> list[InputFile]:
        """The list of input files that the output is to keep."""
        files = [*self.earlier_files, *input_files.entries(self.sources)]
        for table in self.side_sources:
            files += input_files.entries(table, is_side_table=True)
        return list(
            {(file.path, file.identity, file.is_side_table): file for file in files}.values()
        )

    @property
    def inferred(self) -> Inferred:
        """What the job must know of the choices."""
        return Inferred(self.inferred_features, frozenset(self.sampled_zones))

    @contextlib.contextmanager
    def stops_first(self) -> Iterator[None]:
        """Replaces a ConfigError by the stops so far, since a misread file may have caused it."""
        try:
            yield
        except ConfigError:
            self.config.checks.passed(self.findings)
            raise

    def notice(self, code: str, column: str, predicate: str) -> None:
        """Adds a finding about a column, given a sentence that lacks only its subject."""
        self.findings.append(Finding(code, f"Column {column!r} {predicate}", columns=(column,)))
