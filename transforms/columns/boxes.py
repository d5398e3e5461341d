"""The boxes of one image, under the keys of TensorFlow's Object Detection API."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import pyarrow as pa

from transforms.columns.base import Constant
from transforms.columns.string import String
from transforms.lazy import tf

IMAGE, HEIGHT, WIDTH = "image/encoded", "image/height", "image/width"
CLASS_IDS, CLASS_NAMES = "image/object/class/label", "image/object/class/text"
YMIN, XMIN, YMAX, XMAX = CORNERS = tuple(
    f"image/object/bbox/{corner}" for corner in ("ymin", "xmin", "ymax", "xmax")
)
AREA, IS_CROWD, IS_DIFFICULT = (f"image/object/{key}" for key in ("area", "is_crowd", "difficult"))
FILE_NAME, SOURCE_ID = "image/filename", "image/source_id"

BACKGROUND = ""
"""The name of the class id 0, which no box has."""

LISTS = {
    **dict.fromkeys([*CORNERS, AREA], "float32"),
    **dict.fromkeys([IS_CROWD, IS_DIFFICULT], "int64"),
    CLASS_NAMES: "string",
}
"""The dtype of each key that has a value for each box."""
TEXTS = FILE_NAME, SOURCE_ID

_FIELDS = {"float32": "float_list", "int64": "int64_list", "string": "bytes_list"}


class BoxList(String):
    """A serialized tf.Example with the `LISTS` and the `TEXTS` of one image."""

    name = "boxes"
    parser = "bytes"
    default_op: ClassVar = {"op": "boxes"}

    def constant(self, given: Constant, zone: str | None = None) -> Constant:
        raise ValueError("boxes have no `fill`")


def serialized(values: Mapping[str, Sequence[Any]]) -> bytes:
    """Returns the value of a column of boxes, given a list for each key."""
    example = tf.train.Example()
    for key, items in values.items():
        field = _FIELDS[LISTS.get(key, "string")]
        getattr(example.features.feature[key], field).value.extend(items)
    return example.SerializeToString(deterministic=True)


def class_names(column: pa.BinaryArray) -> pa.ListArray:
    """Returns the classes of each image's boxes."""
    examples = map(tf.train.Example.FromString, column.to_pylist())
    names = [list(example.features.feature[CLASS_NAMES].bytes_list.value) for example in examples]
    return pa.array(names, pa.list_(pa.string()))
