"""Every format of record that a config can name."""

from pipeline.records import elwc, example, sequence_example
from pipeline.records.base import Encoding

ENCODINGS: dict[str, Encoding] = {
    "example": example.Example(),
    "sequence_example": sequence_example.SequenceExample(),
    "elwc": elwc.ExampleList(),
}
