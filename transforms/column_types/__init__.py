"""Every type that a config can give a column."""

from transforms.column_types import image, numbers, string, timestamp
from transforms.column_types.base import ColumnType

TYPES: dict[str, ColumnType] = {
    "int": numbers.Int(),
    "float": numbers.Float(),
    "float64": numbers.Float64(),
    "bool": numbers.Bool(),
    "string": string.String(),
    "timestamp": timestamp.Timestamp(),
    "image": image.Image(),
}
