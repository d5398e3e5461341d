"""`tf.train.SequenceExample`: a context, and a list of steps for each other feature."""

from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from pipeline import arrays
from pipeline.records import example
from pipeline.records.protobuf import as_field, field_header
from pipeline.records.specs import Features, as_steps, context_and_steps, in_records, spec
from transforms.lazy import Tensor, tf
from transforms.tensors import Values, in_shape


def encode(features: Mapping[str, Values], stepped: Collection[str]) -> pa.BinaryArray:
    """The context is field 1, of the same type as an Example's only field."""
    context = {name: values for name, values in features.items() if name not in stepped}
    fields = [example.encode(context)] if context else []
    if entries := [_entry(name, features[name]) for name in sorted(stepped)]:
        fields.append(as_field(pc.binary_join_element_wise(*entries, b""), 2))
    return pc.binary_join_element_wise(*fields, b"")


def parse(records: Tensor, features: Features) -> dict[str, Tensor]:
    context, steps = context_and_steps(features)
    once, lists, _ = tf.io.parse_sequence_example(
        records,
        {name: spec(one) for name, one in context.items()},
        {name: spec({"dtype": one["dtype"], "shape": [None]}) for name, one in steps.items()},
    )
    parsed = {name: in_shape(once[name], one["shape"]) for name, one in context.items()}
    for name, one in steps.items():
        values = in_shape(lists[name].values, one["shape"])
        parsed[name] = in_records(values, lists[name].row_splits, features[name])
    return parsed


def _entry(name: str, values: Values) -> pa.BinaryArray:
    steps = as_steps(values)
    lists = arrays.regrouped(as_field(example.feature_messages(steps.items)), steps.bounds)
    key = field_header(1, len(name.encode())) + name.encode()
    return as_field(pc.binary_join_element_wise(key, as_field(lists, 2), b""))
