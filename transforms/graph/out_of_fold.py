"""Computes the out-of-fold values of train's records, which the saved graph does not give."""

import pyarrow as pa

from transforms.columns import tensors
from transforms.columns.raw_column import inputs_for
from transforms.features.dag import Dag
from transforms.graph import evaluation
from transforms.lazy import Tensor, tf


class OutOfFold:
    """The features that depend on a supervised op, as a function of rows of train."""

    def __init__(self, dag: Dag, fitted: evaluation.Fitted) -> None:
        needed = {feature.name for last in dag.supervised for feature in [*last.upstream, last]}
        features = [feature for feature in dag.in_order if feature.name in needed]
        self._inputs = inputs_for([column for feature in features for column in feature.columns])
        specs = {column.name: column.spec for column in self._inputs}
        specs[evaluation.FOLD_DRAWS] = tf.TensorSpec([None], tf.int64)

        # A `tf.function` reads its tables once for all batches.
        @tf.function(input_signature=[list(specs.values())], autograph=False)
        def compute(raw: list[Tensor]) -> evaluation.Tensors:
            return evaluation.preprocess(dict(zip(specs, raw, strict=True)), features, fitted)

        self._compute = compute

    def __call__(self, rows: pa.Table) -> dict[str, tensors.Values]:
        """Returns the features of raw rows, which must have their `FOLD_DRAWS`."""
        raw = evaluation.raw_tensors(rows, self._inputs)
        outputs = self._compute(list(raw.values()))
        return {name: tensors.to_numpy(values) for name, values in outputs.items()}
