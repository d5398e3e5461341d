"""Binds the config's features and labels, with the ops that its labels and its weight imply."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from pipeline.config.model import Config
from pipeline.errors import ConfigError
from transforms.columns.raw_column import RawColumn
from transforms.features.binding import BindError, bind
from transforms.features.dag import Dag, Feature
from transforms.ops.base import Op
from transforms.ops.interfaces import KeepsClasses, Shareable
from transforms.ops.labels import Weight, label_chain


def dag_of(config: Config, columns: dict[str, RawColumn]) -> Dag:
    """Returns the DAG of all stored features, or raises a ConfigError.

    The outputs of a `preprocessing_fn` are not in the DAG.
    """
    chains = config.declared_features
    for label in () if config.function_makes_labels else config.labels:
        if label.column not in chains:
            column = columns[label.column]
            chains[label.column] = label_chain(column, label.classes, ordered=label.ordered)
        elif label.classes and "classes" in chains[label.column][0].config_keys():
            first, *later_ops = chains[label.column]
            chains[label.column] = first.changed(classes=label.classes), *later_ops
        elif label.classes:
            raise ConfigError("label: `classes` cannot apply, since `features` gives it an op.")
    if config.weight:
        chains[config.weight] = (_weight_op(config, columns[config.weight]),)
    if not (chains or config.preprocessing_fn):
        raise ConfigError("There is nothing to store. List `features`.")
    try:
        dag = bind(chains, columns, None if config.transform_from else config.targets.labels)
    except BindError as error:
        raise ConfigError(str(error)) from None
    for node in [] if config.transform_from else dag.nodes:
        if isinstance(node.op, Shareable) and (fault := node.op.fault_in_name()):
            raise ConfigError(f"features.{node.id[0]}: {fault}")
    return dag


def _weight_op(config: Config, column: RawColumn) -> Op:
    if not config.label:
        raise ConfigError("weight: it weighs a row's label, so the config needs a `label`.")
    if column.shape or column.type.name not in Weight.takes:
        raise ConfigError(f"weight: {column.name!r} must hold one number in each row.")
    return Weight(type=column.type.name)


@dataclass(frozen=True)
class BoundLabel:
    """What a model is to predict.

    Attributes:
        feature: The feature that makes the label, or None if the user's function makes it.
    """

    name: str
    column: RawColumn
    feature: Feature | None = None

    @classmethod
    def of(cls, name: str, dag: Dag, columns: Mapping[str, RawColumn]) -> "BoundLabel":
        """Returns the label that is stored under a name."""
        feature = dag.features.get(name)
        return cls(name, feature.columns[0] if feature else columns[name], feature)

    def classes_of(self, labels: pa.Array) -> pa.Array | None:
        """Returns the class of each cleaned value, if the label has classes."""
        op = self.feature.ops[0] if self.feature and self.feature.column else None
        return op.classes_of(labels, self.column) if isinstance(op, KeepsClasses) else None
