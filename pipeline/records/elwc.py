"""TensorFlow Ranking's `ExampleListWithContext`: an Example for each item, and one for the list."""

import functools
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf import descriptor_pb2

from pipeline.records import example
from pipeline.records.base import Encoding, as_steps, context_and_steps, in_records
from pipeline.records.protobuf import as_field
from transforms.columns import arrays
from transforms.columns.tensors import Values
from transforms.features.stored import StoredFeatures
from transforms.lazy import Tensor, tf


class ExampleList(Encoding):
    """The items are field 1, and the context is field 2."""

    has_steps = is_ranking = True

    def encode(self, values: Mapping[str, Values], features: StoredFeatures) -> pa.BinaryArray:
        lists = {name: as_steps(column) for name, column in values.items() if features[name].steps}
        context = {name: column for name, column in values.items() if name not in lists}
        fields = []
        if lists:
            items = example.examples({name: steps.items for name, steps in lists.items()})
            fields.append(arrays.regrouped(as_field(items, 1), next(iter(lists.values())).bounds))
        if context:
            fields.append(as_field(example.examples(context), 2))
        return pc.binary_join_element_wise(*fields, b"")

    def parse(self, records: Tensor, features: StoredFeatures) -> dict[str, Tensor]:
        (context, steps), parse = context_and_steps(features), example.Example().parse
        sizes, (items, contexts) = tf.io.decode_proto(
            records, "List", ["examples", "context"], [tf.string] * 2, b"bytes://" + _descriptors()
        )
        sizes = tf.cast(tf.reshape(sizes, [-1, 2])[:, 0], tf.int64)
        parsed = parse(tf.reshape(contexts, [-1]), context) if context else {}
        if steps:
            items = tf.RaggedTensor.from_tensor(tf.ensure_shape(items, [None, None]), sizes)
            for name, values in parse(items.values, steps).items():
                parsed[name] = in_records(values, items.row_splits, features[name])
        return parsed


@functools.cache
def _descriptors() -> bytes:
    """Describes the message with its Examples as bytes. Both are the same in the wire format."""
    files, field = descriptor_pb2.FileDescriptorSet(), descriptor_pb2.FieldDescriptorProto
    fields = files.file.add(name="list.proto").message_type.add(name="List").field
    fields.add(name="examples", number=1, type=field.TYPE_BYTES, label=field.LABEL_REPEATED)
    fields.add(name="context", number=2, type=field.TYPE_BYTES, label=field.LABEL_OPTIONAL)
    return bytes(files.SerializeToString())
