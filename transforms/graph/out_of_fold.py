"""Gives train's records the out-of-fold values that the saved graph knows nothing of."""

import pyarrow as pa

from transforms.columns import tensors
from transforms.columns.raw_column import inputs_for
from transforms.features.dag import Dag
from transforms.graph import evaluation
from transforms.lazy import Tensor, tf


class OutOfFold:
    """The features that depend on a supervised op, as a function of rows of train."""

    def __init__(self, dag: Dag, fitted: evaluation.Fitted) -> None:
        needed = {one.name for feature in dag.supervised for one in [*feature.upstream, feature]}
        features = [feature for feature in dag.in_order if feature.name in needed]
        self._inputs = inputs_for([column for one in features for column in one.columns])
        specs = {column.name: column.spec for column in self._inputs}
        specs[evaluation.FOLD_DRAWS] = tf.TensorSpec([None], tf.int64)

        # As a function, it reads its tables once for all batches.
        @tf.function(input_signature=[list(specs.values())], autograph=False)
        def compute(raw: list[Tensor]) -> evaluation.Tensors:
            return evaluation.preprocess(dict(zip(specs, raw, strict=True)), features, fitted)

        self._compute = compute

    def __call__(self, rows: pa.Table) -> dict[str, tensors.Values]:
        """Returns the features of raw rows, which must have their `FOLD_DRAWS`."""
        raw = evaluation.raw_tensors(rows, self._inputs)
        outputs = self._compute(list(raw.values()))
        return {name: tensors.to_numpy(values) for name, values in outputs.items()}
