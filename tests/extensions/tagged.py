import pyarrow.compute as pc

from pipeline.records.base import Encoding
from pipeline.records.example import Example
from transforms.lazy import tf


class Tagged(Encoding):
    """A tf.Example after four bytes that name the format."""

    def encode(self, values, features):
        return pc.binary_join_element_wise(b"TAG1", Example().encode(values, features), b"")

    def parse(self, records, features):
        return Example().parse(tf.strings.substr(records, 4, -1), features)
