"""Completes the config of a job on boxes or masks: its features, its label and its split."""

from collections.abc import Iterator, Sequence

from pipeline.config.boxes import BoxColumns
from pipeline.config.labels import Label
from pipeline.config.model import Config
from pipeline.errors import ConfigError
from pipeline.input import readers
from pipeline.input.annotations.boxes import tidy
from pipeline.input.readers.annotated.base import BOXES, IMAGE_FILE, BoxReader
from pipeline.input.sources import Source
from pipeline.messages import advice
from pipeline.messages.findings import Finding
from pipeline.plan.base_output import BaseOutput
from pipeline.rows.column_names import folded
from transforms.columns import boxes as keys
from transforms.columns.spelling import Column
from transforms.ops import parse_op
from transforms.ops.base import Op
from transforms.ops.interfaces import Resizing

_DETECTION_SIZE = 512, 512
_IMAGE_NAMES = "filename", "file_name", "image", "image_path", "image_name"
_CLASS_NAMES, _CORNERS = ("class", "label", "class_name"), ("xmin", "ymin", "xmax", "ymax")


def box_columns(config: Config, base: BaseOutput | None, first: Source) -> BoxColumns | None:
    """Returns the config's `boxes`, or the base output's if the new table has those columns too."""
    reader = readers.reader_for(config.input)
    if config.boxes and isinstance(reader, BoxReader):
        raise ConfigError(
            f"`boxes` is for a table, and the format {config.input.format} needs none."
        )
    if (
        config.boxes
        or not (base and (earlier := base.config.boxes))
        or isinstance(reader, BoxReader)
    ):
        return config.boxes
    first_cells = next(reader.cells(first, 2**16), None)
    names = first_cells.table.column_names if first_cells else []
    return earlier if folded(earlier.class_) in map(folded, names) else None


def on_box_table(config: Config, file_columns: Sequence[str]) -> Iterator[Finding]:
    """Yields a stop if boxes would be taken for plain rows, which would divide their images."""
    spellings = {folded(name): name for name in file_columns}
    image, class_ = (
        next((spellings[name] for name in map(folded, usual) if name in spellings), None)
        for usual in (_IMAGE_NAMES, _CLASS_NAMES)
    )
    corners = [spellings[name] for name in _CORNERS if name in spellings]
    is_open = config.infers_features and not (config.boxes or config.shape_key or config.split.key)
    if is_open and image and class_ and len(corners) == len(_CORNERS):
        section = {"image": image, "class": class_, "corners": corners}
        yield Finding(
            "box_table",
            f"The table has a row for each box, so one {image!r} would be in several splits.",
            {"For a record of each image with its boxes": advice.setting("boxes", section)},
        )


def check_carried(config: Config, base: BaseOutput, file_columns: Sequence[str]) -> None:
    """Raises a ConfigError for the images' names, if no reader of boxes is there to give them."""
    has_names = IMAGE_FILE in file_columns or keys.CLASS_IDS not in base.manifest.features
    if IMAGE_FILE in (config.carry or ()) and not has_names:
        raise ConfigError(
            f"carry: only annotations have the column {IMAGE_FILE!r}. Give a folder of images,"
            " whose scores have the column `path`."
        )


def with_masks(config: Config) -> Config:
    """Gives the type `mask` to each column that a mask's op reads, and that op the image's size."""
    columns, features = dict(config.columns), config.declared_features
    for label in config.labels if config.features else ():
        if columns.get(label.column, Column()).type == "mask":
            features.setdefault(label.column, (parse_op("mask"),))
    if not any(_is_mask(chain[0]) for chain in features.values()):
        return config
    resizing = [chain[0] for chain in features.values() if isinstance(chain[0], Resizing)]
    sizes = {op.size for op in resizing if not _is_mask(op)}
    for name, (op, *later_ops) in features.items():
        if not _is_mask(op):
            continue
        source = op.column or name
        if (column := columns.get(source, Column())).type in (None, "image"):
            columns[source] = column = column.changed(type="mask")
        if config.input.format == "voc" and not column.colours:
            columns[source] = column.changed(colours="voc")
        if len(sizes) == 1 and "size" not in op.model_fields_set:
            features[name] = op.changed(size=min(sizes)), *later_ops
    return config.changed(columns=columns, features=(config.features or {}) | features)


def with_boxes(config: Config, reader: BoxReader, sources: Sequence[Source]) -> Config:
    """Adds the features and labels of a detector, unless the config has them, and its split's key.

    Copies of an image share a split, whatever their names and boxes are.
    """
    if config.shape_key:
        raise ConfigError(
            f"A record is one image with its boxes, so leave out `{config.shape_key}`."
        )
    image, features = reader.image_column, dict(config.features or {})
    typed = {
        name: config.columns[name].changed(type=config.columns[name].type or column.type)
        for name, column in reader.implied([]).items()
    }
    if typed[image].type != "image":
        raise ConfigError(f"columns.{image}: its cells name the images, so its type is `image`.")
    if config.boxes and config.input.images and not typed[image].path:
        typed[image] = typed[image].changed(path=f"{config.input.images}/{{}}")

    def completed(name: str, op: str, **defaults: object) -> tuple[Op, ...]:
        first, *later_ops = features.get(name) or (parse_op(op),)
        if first.takes != parse_op(op).takes:
            raise ConfigError(f"features.{name}: with boxes, its op is `{op}`.")
        return parse_op({**defaults, **first.model_dump(exclude_unset=True)}), *later_ops

    renamed = typed[BOXES].replace
    classes = tuple(
        dict.fromkeys(
            renamed.get(name, name) for name in map(tidy, reader.listed_classes(sources)) if name
        )
    )
    own = {
        keys.IMAGE: completed(
            keys.IMAGE,
            "image",
            column=image,
            size=_DETECTION_SIZE,
            size_keys=(keys.HEIGHT, keys.WIDTH),
        ),
        keys.CLASS_IDS: completed(keys.CLASS_IDS, "boxes", column=BOXES, classes=classes or None),
    }
    masks = [name for name, chain in features.items() if chain and _is_mask(chain[0])]
    given = {label.column: label for label in config.labels}
    names = dict.fromkeys([keys.CLASS_IDS, *given, *masks])
    labels = tuple(given.get(name) or Label(column=name) for name in names)
    split = config.split
    if split.goes_by_key and not split.key:
        split = split.changed(key=(image,))
    return config.changed(
        columns=config.columns | typed,
        features=own | features | own,
        label=labels if labels[1:] else labels[0],
        split=split,
    )


def _is_mask(op: Op) -> bool:
    return op.takes == ("mask",)
