"""Writes photos with painted patches, and their boxes in each format, as its own tools would."""

import io
import json
from dataclasses import dataclass, field
from xml.sax.saxutils import escape

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from tests.harness import write
from transforms.lazy import tf

COLOURS = {"cat": (255, 0, 0), "dog": (0, 255, 0), "émeu": (0, 0, 255)}
TABLE = {"image": "filename", "class": "class", "corners": ["xmin", "ymin", "xmax", "ymax"]}


@dataclass
class Photo:
    """`boxes` are (class, left, top, right, bottom) on the pixels of `size`, which are stored."""

    name: str
    boxes: list = field(default_factory=list)
    size: tuple = (64, 48)
    orientation: int = 1
    shade: int = 0
    split: str = ""

    def image(self):
        image = Image.new("RGB", self.size, (self.shade % 40, self.shade // 40 % 40, 0))
        for name, left, top, right, bottom in self.boxes:
            if right > left and bottom > top:
                ImageDraw.Draw(image).rectangle(
                    [left, top, right - 1, bottom - 1], COLOURS.get(name, "white")
                )
        return image

    def content(self):
        exif = Image.Exif()
        exif[0x0112] = self.orientation
        kind = "PNG" if self.name.endswith(".png") else "JPEG"
        options = {"comment": str(self.shade), "quality": 95, "subsampling": 0}
        self.image().save(file := io.BytesIO(), kind, exif=exif, **options)
        return file.getvalue()

    def as_shown(self):
        """Returns the size and the boxes that one would note in a viewer."""
        shown = ImageOps.exif_transpose(Image.open(io.BytesIO(self.content())))
        return Photo(
            self.name, [(name, *patch(shown, name)) for name, *_ in self.boxes], shown.size
        )


def patch(image, name):
    """Returns the left, top, right and bottom of the pixels that have a class's colour."""
    distances = np.abs(np.asarray(image, float) - COLOURS[name]).sum(axis=-1)
    rows, columns = np.nonzero(distances < 150)
    return int(columns.min()), int(rows.min()), int(columns.max()) + 1, int(rows.max()) + 1


def photos(count, prefix="p", **fields):
    random, made = np.random.default_rng(count), []
    for number in range(count):
        left, top = random.integers(2, 24, 2).tolist()
        box = list(COLOURS)[number % 3], left, top, left + 24, top + 20
        made.append(
            Photo(f"{prefix}{number}.jpg", [box], shade=number + 1000 * len(prefix), **fields)
        )
    return made


def voc_xml(photo, path="/Users/someone/elsewhere.jpg"):
    objects = "".join(
        f"<object><name>{escape(name)}</name><bndbox><xmin>{left}</xmin><ymin>{top}</ymin>"
        f"<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>"
        for name, left, top, right, bottom in photo.boxes
    )
    size = "<size><width>{}</width><height>{}</height></size>".format(*photo.size)
    names = f"<filename>{photo.name}</filename><path>{path}</path>"
    return f"<annotation>{names}{size}{objects}</annotation>"


def voc(photos, notes):
    files = {f"JPEGImages/{photo.name}": photo.content() for photo in photos}
    files |= {f"Annotations/{note.name[:-4]}.xml": voc_xml(note) for note in notes}
    for photo in (photo for photo in photos if photo.split):
        listing = f"ImageSets/Main/{photo.split}.txt"
        files[listing] = files.get(listing, "") + f"{photo.name[:-4]}\n"
    return files


def coco_json(notes):
    ids = {name: 1 + 7 * place for place, name in enumerate(COLOURS)}
    boxes = [(number, box) for number, note in enumerate(notes) for box in note.boxes]
    return {
        "images": [
            {
                "id": 100 + number,
                "file_name": note.name,
                "width": note.size[0],
                "height": note.size[1],
            }
            for number, note in enumerate(notes)
        ],
        "annotations": [
            {
                "id": place,
                "image_id": 100 + number,
                "category_id": ids[name],
                "iscrowd": 0,
                "bbox": [left, top, right - left, bottom - top],
            }
            for place, (number, (name, left, top, right, bottom)) in enumerate(boxes)
        ],
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
    }


def coco(photos, notes):
    files = {f"{photo.split or 'all'}2017/{photo.name}": photo.content() for photo in photos}
    for split in {photo.split for photo in photos}:
        own = [note for photo, note in zip(photos, notes, strict=True) if photo.split == split]
        files[f"annotations/instances_{split or 'all'}2017.json"] = json.dumps(coco_json(own))
    return files


def yolo(photos, notes):
    files = {"classes.txt": "\n".join(COLOURS)}
    for photo, note in zip(photos, notes, strict=True):
        width, height = note.size
        files[f"images/{photo.split or 'all'}/{photo.name}"] = photo.content()
        files[f"labels/{photo.split or 'all'}/{photo.name[:-4]}.txt"] = "".join(
            f"{list(COLOURS).index(name)} {(left + right) / 2 / width:.6f}"
            f" {(top + bottom) / 2 / height:.6f}"
            f" {(right - left) / width:.6f} {(bottom - top) / height:.6f}\n"
            for name, left, top, right, bottom in note.boxes
        )
    return files


def table(photos, notes):
    rows = [[note.name, *note.size, *box] for note in notes for box in note.boxes or [[""] * 5]]
    lines = [
        "filename,width,height,class,xmin,ymin,xmax,ymax",
        *(",".join(map(str, row)) for row in rows),
    ]
    return {
        "boxes.csv": "\n".join(lines),
        **{f"images/{photo.name}": photo.content() for photo in photos},
    }


FORMATS = {"voc": voc, "coco": coco, "yolo": yolo, "table": table}


def data_set(folder, kind, photos, notes=None, more=None):
    """Writes a data set, and returns the least config that reads it."""
    root = write(folder, FORMATS[kind](photos, notes or photos) | (more or {}))
    if kind != "table":
        return {"input": {"files": str(root)}}
    columns = {"filename": {"type": "image", "path": "images/{}"}}
    return {"input": {"files": str(root / "boxes.csv")}, "columns": columns, "boxes": TABLE}


def parsed(record):
    features = tf.train.Example.FromString(record).features.feature
    return {
        key.removeprefix("image/"): list(getattr(value, value.WhichOneof("kind")).value)
        for key, value in features.items()
    }


def examples(output):
    """Returns each record by its file's name, with its `split`, and its `boxes` in pixels."""
    found = {}
    for split in (name for name, count in output.counts.items() if count):
        for record in map(parsed, output.records(split)):
            sizes = (record["width"] + record["height"]) * 2
            edges = np.array(
                [record[f"object/bbox/{edge}"] for edge in ("xmin", "ymin", "xmax", "ymax")]
            ).T
            names = [name.decode() for name in record["object/class/text"]]
            boxes = [
                (name, *box)
                for name, box in zip(names, (edges * sizes).round(2).tolist(), strict=True)
            ]
            found[record["filename"][0].decode()] = {**record, "split": split, "boxes": boxes}
    return found
