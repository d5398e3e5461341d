"""`tf.train.SequenceExample`: a context, and a list of steps for each other feature."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.records import example
from pipeline.records.base import Encoding, as_steps, context_and_steps, in_records, spec
from pipeline.records.protobuf import as_field
from transforms.columns import arrays
from transforms.columns.tensors import Values, in_shape
from transforms.features.stored import StoredFeatures
from transforms.lazy import Tensor, tf


class SequenceExample(Encoding):
    """The context is field 1, of the same type as an Example's only field."""

    has_steps = lists_are_steps = True

    def encode(self, values: Mapping[str, Values], features: StoredFeatures) -> pa.BinaryArray:
        context = {name: column for name, column in values.items() if not features[name].steps}
        fields = [example.examples(context)] if context else []
        entries = [_entry(name, values[name]) for name in sorted(values.keys() - context.keys())]
        if entries:
            fields.append(as_field(pc.binary_join_element_wise(*entries, b""), 2))
        return pc.binary_join_element_wise(*fields, b"")

    def parse(self, records: Tensor, features: StoredFeatures) -> dict[str, Tensor]:
        context, steps = context_and_steps(features)
        context_values, lists, _ = tf.io.parse_sequence_example(
            records,
            {name: spec(feature) for name, feature in context.items()},
            {name: spec(feature.in_steps([None])) for name, feature in steps.items()},
        )
        parsed = {
            name: in_shape(context_values[name], feature.shape) for name, feature in context.items()
        }
        for name, feature in steps.items():
            values = in_shape(lists[name].values, feature.shape)
            parsed[name] = in_records(values, lists[name].row_splits, features[name])
        return parsed


def _entry(name: str, values: Values) -> pa.BinaryArray:
    steps = as_steps(values)
    lists = arrays.regrouped(example.feature_fields(steps.items), steps.bounds)
    [key] = as_field(pa.array([name.encode()]))
    return as_field(pc.binary_join_element_wise(key, as_field(lists, 2), b""))
