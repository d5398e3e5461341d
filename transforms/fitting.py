"""What an op sees while it is fitted, and what it gets back when it is traced."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from transforms.lazy import tf
from transforms.summaries import Numbers

COUNTS = pa.schema({"token": pa.string(), "count": pa.int64()})


class FitError(ValueError):
    """The train data does not allow an op. The message says what to change."""


@dataclass
class Fitting:
    """One feature's summary of train, and what its ops have made of it so far.

    Attributes:
        counts: Each token with its count, in no order.
        classes: For a label, its classes in train and then those that only other splits have.
        rows: How many train has.
        given: The content of the file that an op names as its `model`.
        values: The fitted values, all fit for JSON.
        assets: The contents of the files that the graph reads, by file name.
    """

    name: str
    numbers: Numbers = field(default_factory=Numbers)
    counts: pa.Table = field(default_factory=COUNTS.empty_table)
    classes: list[str] = field(default_factory=list)
    rows: int = 0
    given: bytes = b""
    values: dict[str, Any] = field(default_factory=dict)
    assets: dict[str, bytes] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def warn(self, predicate: str) -> None:
        self.warnings.append(f"Feature {self.name!r} {predicate}")

    @classmethod
    def of_channels(cls, channels: Sequence["Fitting"]) -> "Fitting":
        """Makes a list of each value. The channels share the greatest `size`."""
        name, keys = channels[0].name, channels[0].values
        joint = cls(name, values={key: [one.values[key] for one in channels] for key in keys})
        if "size" in keys:
            joint.values["size"] = max(joint.values["size"])
        for text in list(dict.fromkeys(text for one in channels for text in one.warnings))[:5]:
            found = [str(index) for index, one in enumerate(channels) if text in one.warnings]
            listed = ", ".join(found[:8]) + ", ..." * (len(found) > 8)
            joint.warnings.append(text.replace(repr(name), f"{name!r} (channel {listed})", 1))
        return joint


@dataclass(frozen=True)
class Fitted:
    """One feature's fitted values, and the folder that holds its assets."""

    name: str
    values: Mapping[str, Any]
    assets: str

    def __getitem__(self, key: str) -> Any:
        return self.values[key]

    def channel(self, index: int) -> "Fitted":
        own = {key: one if key == "size" else one[index] for key, one in self.values.items()}
        return Fitted(self.name, own, self.assets)

    @property
    def asset_path(self) -> str:
        return f"{self.assets}/{self['asset']}"

    def read_asset(self) -> bytes:
        with tf.io.gfile.GFile(self.asset_path, "rb") as file:
            return bytes(file.read())
