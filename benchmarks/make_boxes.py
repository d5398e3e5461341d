"""Writes JPEGs of about 100 kB with COCO annotations, and a COCO file of any size."""

import io
import json
import os
from pathlib import Path

import numpy as np
from PIL import Image

WIDTH, HEIGHT, BOXES, CLASSES = 640, 480, 7, 80
_DISTINCT_PHOTOS = 50


def photos(count: int, folder: Path, size: tuple[int, int] = (WIDTH, HEIGHT)) -> None:
    """Each file has a comment of its own, so that none is a copy of another."""
    random, contents = np.random.default_rng(0), []
    for _ in range(_DISTINCT_PHOTOS):
        coarse = random.integers(256, size=(size[1] // 5, size[0] // 5, 3), dtype=np.uint8)
        Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC).save(
            file := io.BytesIO(), "JPEG"
        )
        contents.append(file.getvalue())
    os.makedirs(folder / "images", exist_ok=True)
    for number in range(count):
        content, comment = contents[number % len(contents)], b"\xff\xfe\x00\x0a" + b"%08d" % number
        (folder / f"images/{number}.jpg").write_bytes(content[:2] + comment + content[2:])


def annotations(count: int, path: Path, size: tuple[int, int] = (WIDTH, HEIGHT)) -> None:
    """An object has a polygon, and takes about 550 bytes, as COCO's own do."""
    random = np.random.default_rng(0)
    polygon = json.dumps([random.uniform(100, 480, 56).round(2).tolist()])
    images = [
        {"id": n, "file_name": f"{n}.jpg", "width": size[0], "height": size[1]}
        for n in range(count)
    ]
    categories = [{"id": 2 * n + 1, "name": f"class {n}"} for n in range(CLASSES)]
    boxes = (random.uniform(0.05, 0.5, (count * BOXES, 4)) * (size * 2)).round(2).tolist()
    objects = (
        f'{{"id": {n}, "image_id": {n % count}, "category_id": {2 * (n % CLASSES) + 1},'
        f' "iscrowd": 0, "area": 1.5, "bbox": {box}, "segmentation": {polygon}}}'
        for n, box in enumerate(boxes)
    )
    with open(path, "w") as file:
        file.write(f'{{"images": {json.dumps(images)}, "annotations": [')
        file.write(", ".join(objects))
        file.write(f'], "categories": {json.dumps(categories)}}}')
