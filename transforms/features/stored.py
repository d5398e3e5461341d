"""A feature as records hold it, which is its entry in the manifest."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import pydantic

from transforms.columns import TYPES
from transforms.columns.boxes import BACKGROUND
from transforms.features.dag import Feature, Node, NodeId
from transforms.fitting import FittedValues
from transforms.lazy import Tensor, tf
from transforms.ops import parse_stored_op
from transforms.ops.base import Op
from transforms.ops.labels import IGNORED_CLASS


class StoredOp(pydantic.BaseModel, frozen=True):
    """One op of a feature.

    Attributes:
        options: The op's options, as in the config.
        shadowed: The op's fitted values that a later op overwrites in the feature's `fitted`.
    """

    options: dict[str, Any]
    shadowed: dict[str, Any] = {}

    @classmethod
    def of(cls, op: Op, shadowed: Mapping[str, Any] | None = None) -> "StoredOp":
        """Describes an op by the options that differ from their defaults."""
        options = {"op": op.op} | op.model_dump(mode="json", exclude_defaults=True)
        return cls(options=options, shadowed=dict(shadowed or {}))


class StoredFeature(pydantic.BaseModel, frozen=True):
    """What is known of one key of the records.

    Attributes:
        shape: The shape of one record's value, with None for a list's length.
        fitted: The fitted values of all its ops.
        ops: The names of its ops. A flag has none, nor has a feature of a user's function.
        chain: The same ops in full.
        columns: The columns that it depends on.
        targets: The labels and the weight that it is, or depends on. Serving lacks those.
        size: How many ids there are, if it holds ids.
        raw_type: The column type that decodes it, if it is stored encoded.
        sparse: Whether a user's function gave it as a sparse tensor.
        steps: Whether its first axis counts a record's rows or steps.
        past_of: The label whose history it is, in a window.
        future_of: The feature whose values in a window's horizon it holds.
        in_graph: Whether the graph makes it. Prepare makes the others.
        beside: The token feature that it runs parallel to, with one entry for each token.
        prepared: The graph's inputs for it, if its op runs before the graph.
    """

    dtype: str
    shape: list[int | None]
    fitted: dict[str, Any]
    ops: list[str] = []
    chain: list[StoredOp] = []
    columns: list[str] = []
    targets: list[str] = []
    size: int | None = None
    raw_type: str | None = None
    sparse: bool = False
    steps: bool = False
    past_of: str | None = None
    future_of: str | None = None
    in_graph: bool = True
    beside: str | None = None
    prepared: list[str] = []

    @classmethod
    def blank(cls, **known: Any) -> "StoredFeature":
        """Returns a feature whose type and shape are yet to be read from the graph."""
        return cls(**{"dtype": "", "shape": [], "fitted": {}, **known})

    @property
    def steps_of(self) -> str | None:
        """The feature of which it holds other steps than that does, if any."""
        return self.past_of or self.future_of

    @property
    def numbers_boxes(self) -> bool:
        """Whether it holds the class ids of boxes. Only those have a class for the background."""
        return list(self.fitted.get("classes", ()))[:1] == [BACKGROUND]

    @property
    def is_ragged(self) -> bool:
        """Whether it is a list of any length."""
        return None in self.shape

    @property
    def decoded_shape(self) -> list[int | None]:
        """Its shape once it is loaded, which for an image includes the pixels."""
        added = TYPES[self.raw_type].decoded_shape(self.fitted) if self.raw_type else []
        return [*self.shape, *added]

    @property
    def is_file(self) -> bool:
        """Whether a record holds a whole file for it."""
        return self.raw_type is not None and TYPES[self.raw_type].is_file

    @property
    def is_text(self) -> bool:
        """Whether its strings are text. A file is not, and a user's function may give any bytes."""
        return bool(self.columns) and not self.is_file

    @property
    def parsed_ops(self) -> list[Op]:
        """The ops of `chain`."""
        return [parse_stored_op(stored.options) for stored in self.chain]

    def fitted_ops(self, name: str, assets: str = "") -> list[tuple[Op, FittedValues]]:
        """Returns its ops, each with its own fitted values, given the folder of the assets."""
        values = [
            FittedValues(name, self.fitted | stored.shadowed, assets) for stored in self.chain
        ]
        return list(zip(self.parsed_ops, values, strict=True))

    def in_steps(self, shape: list[int | None]) -> "StoredFeature":
        """Returns the feature with a shape whose first axis counts a record's rows or steps."""
        return self.model_copy(update={"shape": shape, "steps": True, "sparse": False})


StoredFeatures = Mapping[str, StoredFeature]


def pad_ids(features: StoredFeatures) -> dict[str, int]:
    """Returns the padding id of each feature that has one. Others pad with 0 or an empty string."""
    return {
        name: feature.fitted["pad_id"]
        for name, feature in features.items()
        if "pad_id" in feature.fitted
    }


def described(feature: Feature, fitted: Mapping[NodeId, FittedValues]) -> dict[str, StoredFeature]:
    """Returns the manifest entries of a fitted feature and of its extra features."""
    values = {key: value for node in feature.nodes for key, value in fitted[node.id].values.items()}

    def stored_op(node: Node) -> StoredOp:
        op_values = fitted[node.id].values
        shadowed = {key: value for key, value in op_values.items() if value != values[key]}
        return StoredOp.of(node.op, shadowed)

    columns = [column.name for column in feature.columns]
    prepared = [column.name for column in feature.prepared]
    is_encoded = feature.gives in TYPES and TYPES[feature.gives].is_encoded
    entry = StoredFeature.blank(
        fitted=values | ({"pad_id": IGNORED_CLASS} if feature.aligned_with else {}),
        beside=feature.aligned_with,
        ops=[op.op for op in feature.ops],
        chain=[stored_op(node) for node in feature.nodes if not node.is_implied],
        columns=columns,
        size=values["size"] if feature.gives in ("ids", "tokens") else None,
        raw_type=feature.gives if is_encoded else None,
        prepared=prepared,
    )
    beside = feature.name if feature.pretrained else None
    extra = StoredFeature.blank(columns=columns, beside=beside, prepared=prepared)
    return {feature.name: entry, **dict.fromkeys(feature.extra_names, extra)}


def fitted_nodes(
    features: Iterable[Feature], entries: StoredFeatures, assets: str
) -> dict[NodeId, FittedValues]:
    """Undoes `described`: returns the fitted values of each node of some features."""
    fitted = {}
    for feature in features:
        entry = entries[feature.name]
        chain = iter(entry.chain)
        for node in feature.nodes:
            shadowed = {} if node.is_implied else next(chain).shadowed
            fitted[node.id] = FittedValues(feature.name, entry.fitted | shadowed, assets)
    return fitted


def decoded(values: Mapping[str, Tensor], features: StoredFeatures) -> dict[str, Tensor]:
    """Turns what records hold into what a model takes. Loading and serving both end here."""
    model_inputs = dict(values)
    for name, feature in features.items():
        if feature.raw_type and name in values:
            decode = functools.partial(TYPES[feature.raw_type].decode, fitted=feature.fitted)
            model_inputs[name] = tf.ragged.map_flat_values(decode, values[name])
    return model_inputs
