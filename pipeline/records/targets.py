"""The features that training has, and that a request to a model lacks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Targets:
    """The keys of the labels and the weight in the records.

    Attributes:
        is_list: Whether the config lists its labels, so that a model gets a dict of them.
    """

    labels: tuple[str, ...] = ()
    weight: str | None = None
    is_list: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        """The labels, and then the weight."""
        return (*self.labels, self.weight) if self.weight else self.labels

    @property
    def only_label(self) -> str | None:
        """The label if there is exactly one, or else None."""
        return self.labels[0] if len(self.labels) == 1 else None
