"""What an op sees while it is fitted, and what it gets back when it is applied."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from transforms.lazy import tf
from transforms.pretrained.tokenizer import Tokenizer


class FitError(ValueError):
    """The train data does not allow an op. The message says what to change."""


@dataclass(frozen=True)
class FitInputs:
    """What ops may know beside their summaries.

    Attributes:
        rows: How many train has.
        classes: For each label, its classes in train and then those that only other splits have.
        files: The content of each file that an op's options name, by path.
        tokenizers: The pretrained ones, by feature.
        train_classes: For each label, how many of its classes train has.
    """

    rows: int = 0
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    tokenizers: Mapping[str, Tokenizer] = field(default_factory=dict)
    train_classes: Mapping[str, int] = field(default_factory=dict)


@dataclass
class Fitting:
    """The argument of `Op.fit`.

    Attributes:
        name: The feature's.
        summary: The state of the op's summary over all of train, if it has one.
        earlier: The values that the op before it has fitted.
        asset_name: A file name that is this op's alone.
        label: The values that the last op of its label has fitted, if it is supervised and the
            label is stored as ids. Its `size` leaves out the classes that only held-out rows have.
        is_last: Whether no other op reads what it gives.
        assets: The files for the graph to read, by name. The op adds to them.
        unusable: How many numbers were not finite. A fill sets it.
    """

    name: str
    summary: Any = None
    inputs: FitInputs = field(default_factory=FitInputs)
    earlier: Mapping[str, Any] = field(default_factory=dict)
    asset_name: str = ""
    label: Mapping[str, Any] = field(default_factory=dict)
    is_last: bool = True
    assets: dict[str, bytes] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    unusable: int = 0

    def warn(self, predicate: str) -> None:
        """Adds a warning, given as a sentence that lacks only the feature as its subject."""
        self.warnings.append(predicate)


@dataclass(frozen=True)
class FittedValues:
    """What one op's `fit` returned, and the folder that holds its assets.

    Attributes:
        name: The feature's.
    """

    name: str
    values: Mapping[str, Any]
    assets: str = ""

    def __getitem__(self, key: str) -> Any:
        return self.values[key]

    def channel(self, index: int) -> "FittedValues":
        """Of an op that was fitted `by_channel`, returns the values of one channel."""
        own = {key: one if key == "size" else one[index] for key, one in self.values.items()}
        return FittedValues(self.name, own, self.assets)

    @property
    def pad_id(self) -> int:
        """The id with which its lists of tokens are padded."""
        return self.values.get("pad_id", 0)

    @property
    def asset_path(self) -> str:
        """Where the file is that the op has named as its `asset`."""
        return f"{self.assets}/{self['asset']}"

    def read_asset(self) -> bytes:
        """Returns the content of that file."""
        with tf.io.gfile.GFile(self.asset_path, "rb") as file:
            return bytes(file.read())
