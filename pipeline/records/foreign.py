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
    """Returns the records parsed as the kind of message that fits best, or None if no kind fits.

    The wire format is loose enough for one kind to parse as another, but the message then has
    fields left over, or features with no values.
    """
    from tensorflow_serving.apis.input_pb2 import ExampleListWithContext

    kinds = tf.train.Example, tf.train.SequenceExample, ExampleListWithContext
    readings = filter(None, (_read(kind, records) for kind in kinds))
    return max(readings, key=lambda messages: sum(map(_count_filled, messages[:100])), default=None)


def values_of(message: Any) -> dict[str, Any]:
    """Returns each feature's value. A feature of steps or items has a value per step or item."""
    values_by_name: dict[str, Any] = {}
    for section, maps in _sections(message).items():
        for name in _feature_names(maps):
            rows = [row for row in maps if name in row or section != "sequence_spec"]
            values: list[Any] = [_value(row[name]) if name in row else [] for row in rows]
            is_single = section in ("spec", "context_spec")
            key = f"{name} (each)" if name in values_by_name else name
            values_by_name[key] = values[0] if is_single else values
    return values_by_name


def spec_lines(messages: Sequence[Any]) -> Iterator[str]:
    """Yields the lines of Python that define the specs for parsing these messages."""
    sections: Sections = {}
    for message in messages:
        for section, maps in _sections(message).items():
            sections.setdefault(section, []).extend(maps)
    for section, maps in sections.items():
        yield f"{section} = {{"
        for name in _feature_names(maps):
            features = [feature_map[name] for feature_map in maps if name in feature_map]
            spec = _spec(features, section == "sequence_spec", len(features) == len(maps))
            yield f"    {name!r}: {spec}"
        yield "}"


def _feature_names(maps: Sequence[Mapping[str, Any]]) -> list[str]:
    return sorted({name for feature_map in maps for name in feature_map})


def _spec(features: Sequence[Any], is_sequence: bool, is_complete: bool) -> str:
    kinds = sorted({feature.WhichOneof("kind") for feature in features} - {None})
    dtype = _DTYPES[(kinds or ["bytes_list"])[0]]
    lengths = {len(_items(feature)) for feature in features}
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
        items = [example.features.feature for example in message.examples]
        return {"context_spec": [message.context.features.feature], "example_spec": items}
    lists = {name: steps.feature for name, steps in message.feature_lists.feature_list.items()}
    step_count = max(map(len, lists.values()), default=0)
    return {
        "context_spec": [message.context.feature],
        "sequence_spec": [
            {name: steps[index] for name, steps in lists.items() if index < len(steps)}
            for index in range(step_count)
        ],
    }


def _count_filled(message: Any) -> int:
    maps = (feature_map for section in _sections(message).values() for feature_map in section)
    features = (feature for feature_map in maps for feature in feature_map.values())
    return sum(bool(feature.WhichOneof("kind")) for feature in features)


def _items(feature: Any) -> Sequence[Any]:
    kind = feature.WhichOneof("kind")
    return getattr(feature, kind).value if kind else []


def _value(feature: Any) -> Any:
    items = list(_items(feature))
    values = plain(np.array(items, np.float32) if feature.HasField("float_list") else items)
    return values[0] if len(values) == 1 else values
