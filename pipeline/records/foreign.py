"""Works out what someone else's records hold, from the records alone."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from pipeline.messages.display import plain
from transforms.lazy import tf

_DTYPES = {"float_list": "tf.float32", "int64_list": "tf.int64", "bytes_list": "tf.string"}

Sections = dict[str, list[Mapping[str, Any]]]
"""A message's maps of names to `Feature`s, under the name of the spec that parses them."""


def decode(records: Sequence[bytes]) -> list[Any] | None:
    """Returns the records as the kind of message that explains most of them, if any does.

    The wire format is loose enough for one kind to parse as another, but it then has fields
    left over, or features with no values.
    """
    from tensorflow_serving.apis.input_pb2 import ExampleListWithContext

    kinds = tf.train.Example, tf.train.SequenceExample, ExampleListWithContext
    readings = filter(None, (_read(kind, records) for kind in kinds))
    return max(readings, key=lambda messages: sum(map(_filled, messages[:100])), default=None)


def values_of(message: Any) -> dict[str, Any]:
    """Returns each feature's value. Those of steps or items have a value for each."""
    found: dict[str, Any] = {}
    for section, maps in _sections(message).items():
        for name in sorted({name for one in maps for name in one}):
            own = [one for one in maps if name in one or section != "sequence_spec"]
            values: list[Any] = [_value(one[name]) if name in one else [] for one in own]
            is_single = section in ("spec", "context_spec")
            found[f"{name} (each)" if name in found else name] = values[0] if is_single else values
    return found


def spec_lines(messages: Sequence[Any]) -> Iterator[str]:
    """Yields Python that parses such records."""
    sections: Sections = {}
    for message in messages:
        for section, maps in _sections(message).items():
            sections.setdefault(section, []).extend(maps)
    for section, maps in sections.items():
        yield f"{section} = {{"
        for name in sorted({name for one in maps for name in one}):
            features = [one[name] for one in maps if name in one]
            spec = _spec(features, section == "sequence_spec", len(features) == len(maps))
            yield f"    {name!r}: {spec}"
        yield "}"


def _spec(features: Sequence[Any], is_sequence: bool, is_complete: bool) -> str:
    kinds = sorted({one.WhichOneof("kind") for one in features} - {None})
    dtype, lengths = _DTYPES[(kinds or ["bytes_list"])[0]], {len(_items(one)) for one in features}
    if len(kinds) > 1:
        return f"tf.io.RaggedFeature({dtype}),  # Its type differs between records."
    if len(lengths) > 1 or 0 in lengths or not (is_complete or is_sequence):
        return f"tf.io.RaggedFeature({dtype}),"
    shape = [length for length in lengths if length > 1]
    if is_sequence:
        return f"tf.io.FixedLenSequenceFeature({shape}, {dtype}, allow_missing=True),"
    return f"tf.io.FixedLenFeature({shape}, {dtype}),"


def _read(kind: Any, records: Sequence[bytes]) -> list[Any] | None:
    try:
        messages = [kind.FromString(record) for record in records]
    except DecodeError:
        return None
    sizes = [message.ByteSize() for message in messages]
    for message in messages:
        message.DiscardUnknownFields()
    return messages if sizes == [message.ByteSize() for message in messages] else None


def _sections(message: Any) -> Sections:
    if isinstance(message, tf.train.Example):
        return {"spec": [message.features.feature]}
    if not isinstance(message, tf.train.SequenceExample):
        items = [one.features.feature for one in message.examples]
        return {"context_spec": [message.context.features.feature], "example_spec": items}
    lists = {name: one.feature for name, one in message.feature_lists.feature_list.items()}
    steps = range(max(map(len, lists.values()), default=0))
    return {
        "context_spec": [message.context.feature],
        "sequence_spec": [
            {name: one[at] for name, one in lists.items() if at < len(one)} for at in steps
        ],
    }


def _filled(message: Any) -> int:
    maps = (one for maps in _sections(message).values() for one in maps)
    return sum(bool(feature.WhichOneof("kind")) for one in maps for feature in one.values())


def _items(feature: Any) -> Sequence[Any]:
    kind = feature.WhichOneof("kind")
    return getattr(feature, kind).value if kind else []


def _value(feature: Any) -> Any:
    items = list(_items(feature))
    values = plain(np.array(items, np.float32) if feature.HasField("float_list") else items)
    return values[0] if len(values) == 1 else values
