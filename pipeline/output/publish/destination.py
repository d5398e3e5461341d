"""The terms on which a run publishes its staged files: as a new output, or as an append."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pipeline.errors import ConfigError, DataError
from pipeline.output.manifest import Manifest
from pipeline.output.publish.staging import Staging


@dataclass(frozen=True)
class Destination(Staging):
    """Where a run's files go.

    Attributes:
        number: The number of this append, from 1. The run that builds an output has 0.
        earlier_rows: How many rows each split already has, and keeps.
        after_run: The name of the run that last wrote to the output.
    """

    number: int = 0
    earlier_rows: Mapping[str, int] = field(default_factory=dict)
    after_run: str | None = None

    def would_keep(self, present: Manifest) -> bool:
        """Whether the present output is what the run would build, so that it may stay."""
        return False

    def check_present(self, present: Manifest | None) -> None:
        """Raises unless the run may publish over what the folder holds now."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class NewOutput(Destination):
    """An output that is built from nothing.

    Attributes:
        fingerprint: A hash of the input and the config, if a rerun could tell that they are equal.
        first_fingerprint: The first attempt's fingerprint, if rows beyond the sample have changed
            the config.
        starts_appends: Whether the run was given `--append`, and found no output to add to.
    """

    overwrite: bool = False
    fingerprint: str | None = None
    first_fingerprint: str | None = None
    starts_appends: bool = False

    def would_keep(self, present: Manifest) -> bool:
        is_same = self.fingerprint in {present.fingerprint, present.first_fingerprint} - {None}
        return is_same and not self.overwrite

    def check_present(self, present: Manifest | None) -> None:
        if present and not self.overwrite:
            raise ConfigError(
                f"{self.output} holds the output of another input, config or version of Recordmill."
                " `--overwrite` replaces it, and `--append` adds new files to it."
            )


@dataclass(frozen=True)
class AppendedOutput(Destination):
    """An output that gets further shards."""

    @classmethod
    def of(cls, output: str, run: str, present: Manifest) -> "AppendedOutput":
        """Returns the destination of the next append to an output."""
        rows = {name: split.rows for name, split in present.splits.items()}
        return cls(output, run, present.appends + 1, rows, after_run=present.run)

    def check_present(self, present: Manifest | None) -> None:
        if not present or present.run != self.after_run:
            raise DataError(
                f"Another run has changed {self.output} meanwhile, so nothing was appended. Run"
                " again."
            )
