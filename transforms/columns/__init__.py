"""Every type that a config can give a column."""

from transforms.columns import boxes, image, mask, numbers, string, timestamp
from transforms.columns.base import ColumnType

TYPES: dict[str, ColumnType] = {
    "int": numbers.Int(),
    "float": numbers.Float(),
    "float64": numbers.Float64(),
    "bool": numbers.Bool(),
    "string": string.String(),
    "timestamp": timestamp.Timestamp(),
    "image": image.EncodedImage(),
    "mask": mask.EncodedMask(),
    "boxes": boxes.BoxList(),
}
