"""TensorFlow Ranking's `ExampleListWithContext`: an Example for each item, and one for the list."""

import functools
from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf import descriptor_pb2

from pipeline import arrays
from pipeline.records import example
from pipeline.records.protobuf import as_field
from pipeline.records.specs import Features, as_steps, context_and_steps, in_records
from transforms.lazy import Tensor, tf
from transforms.tensors import Values


def encode(features: Mapping[str, Values], stepped: Collection[str]) -> pa.BinaryArray:
    fields = []
    if lists := {name: as_steps(features[name]) for name in stepped}:
        items = example.encode({name: one.items for name, one in lists.items()})
        fields.append(arrays.regrouped(as_field(items, 1), next(iter(lists.values())).bounds))
    if context := {name: values for name, values in features.items() if name not in stepped}:
        fields.append(as_field(example.encode(context), 2))
    return pc.binary_join_element_wise(*fields, b"")


def parse(records: Tensor, features: Features) -> dict[str, Tensor]:
    context, steps = context_and_steps(features)
    sizes, (items, contexts) = tf.io.decode_proto(
        records, "List", ["examples", "context"], [tf.string] * 2, b"bytes://" + descriptors()
    )
    sizes = tf.cast(tf.reshape(sizes, [-1, 2])[:, 0], tf.int64)
    parsed = example.parse(tf.reshape(contexts, [-1]), context) if context else {}
    if steps:
        items = tf.RaggedTensor.from_tensor(tf.ensure_shape(items, [None, None]), sizes)
        for name, values in example.parse(items.values, steps).items():
            parsed[name] = in_records(values, items.row_splits, features[name])
    return parsed


@functools.cache
def descriptors() -> bytes:
    """Describes the message with its Examples as bytes, which the wire does not tell apart."""
    files, field = descriptor_pb2.FileDescriptorSet(), descriptor_pb2.FieldDescriptorProto
    fields = files.file.add(name="list.proto").message_type.add(name="List").field
    fields.add(name="examples", number=1, type=field.TYPE_BYTES, label=field.LABEL_REPEATED)
    fields.add(name="context", number=2, type=field.TYPE_BYTES, label=field.LABEL_OPTIONAL)
    return bytes(files.SerializeToString())
