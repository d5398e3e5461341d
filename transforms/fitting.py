"""What an op sees while it is fitted, and what it gets back when it is applied."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from transforms.lazy import tf
from transforms.pretrained.tokenizer import Tokenizer


class FitError(ValueError):
    """The train data does not allow an op. The message says what to change."""


@dataclass(frozen=True)
class KeptIds:
    """What an op fitted for an earlier output, whose ids are to stay.

    Attributes:
        read: Returns the content of that graph's asset of a name.
    """

    values: Mapping[str, Any]
    read: Callable[[str], bytes]


@dataclass(frozen=True)
class FitInputs:
    """What an op may know while it is fitted, beside its summary.

    Attributes:
        rows: The number of rows in train.
        classes: For each label, its classes in train and then those that only other splits have.
        files: The content of each file that an op's options name, by path.
        tokenizers: The pretrained tokenizers, by feature.
        train_classes: For each label, how many of its `classes` it takes to have all of train's.
        kept: What each op has to keep, by its feature and its position there.
    """

    rows: int = 0
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    tokenizers: Mapping[str, Tokenizer] = field(default_factory=dict)
    train_classes: Mapping[str, int] = field(default_factory=dict)
    kept: Mapping[tuple[str, int], KeptIds] = field(default_factory=dict)


@dataclass
class Fitting:
    """The argument of `Op.fit`.

    Attributes:
        name: The feature's name.
        summary: The state of the op's summary over all of train, if it has one.
        earlier: The fitted values of the previous op.
        asset_name: A file name that no other op uses.
        label: For a supervised op whose label is stored as ids, the fitted values of the label's
            last op. Their `size` leaves out the classes that only held-out rows have.
        is_last: Whether no other op reads this op's result.
        kept: The op's earlier fit, if its ids are to stay.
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
    kept: KeptIds | None = None
    assets: dict[str, bytes] = field(default_factory=dict)
    findings: list[tuple[str, str]] = field(default_factory=list)
    unusable: int = 0

    def as_kept(self) -> dict[str, Any]:
        """Returns the earlier fit unchanged, for an op whose ids cannot grow."""
        assert self.kept
        if asset := self.kept.values.get("asset"):
            self.assets[asset] = self.kept.read(asset)
        return dict(self.kept.values)

    def notice(self, code: str, predicate: str) -> None:
        """Adds a finding. The text is a sentence without its subject, which is the feature."""
        self.findings.append((code, predicate))


@dataclass(frozen=True)
class FittedValues:
    """What one op's `fit` returned, and the folder that holds its assets.

    Attributes:
        name: The feature's name.
    """

    name: str
    values: Mapping[str, Any]
    assets: str = ""

    def __getitem__(self, key: str) -> Any:
        return self.values[key]

    def channel(self, index: int) -> "FittedValues":
        """Returns the fitted values of one channel, for an op that was fitted `by_channel`."""
        of_channel = {
            key: value if key == "size" else value[index] for key, value in self.values.items()
        }
        return FittedValues(self.name, of_channel, self.assets)

    @property
    def pad_id(self) -> int:
        """The id with which the feature's lists of tokens are padded."""
        return self.values.get("pad_id", 0)

    @property
    def asset_path(self) -> str:
        """The path of the file that the op has named as its `asset`."""
        return f"{self.assets}/{self['asset']}"

    def read_asset(self) -> bytes:
        """Returns the content of the file at `asset_path`."""
        with tf.io.gfile.GFile(self.asset_path, "rb") as file:
            return bytes(file.read())
