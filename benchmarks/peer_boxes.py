#!/usr/bin/env python3
"""COCO to TFRecords as people script it: a loop that decodes each image and builds an Example.

Usage: peer_boxes.py FILE.json OUTPUT_DIR
"""

import collections
import json
import os
import sys
from pathlib import Path

import tensorflow as tf


def main(source: Path, output: str) -> None:
    data, by_image = json.loads(source.read_text()), collections.defaultdict(list)
    for item in data["annotations"]:
        by_image[item["image_id"]].append(item)
    os.makedirs(output)
    with tf.io.TFRecordWriter(f"{output}/train") as writer:
        for image in data["images"]:
            content = (source.parent / "images" / image["file_name"]).read_bytes()
            height, width, _ = tf.io.decode_jpeg(content).shape
            example = tf.train.Example()
            feature = example.features.feature
            feature["image/encoded"].bytes_list.value.append(content)
            feature["image/height"].int64_list.value.append(height)
            feature["image/width"].int64_list.value.append(width)
            for item in by_image[image["id"]]:
                x, y, box_width, box_height = item["bbox"]
                feature["image/object/bbox/xmin"].float_list.value.append(x / width)
                feature["image/object/bbox/ymin"].float_list.value.append(y / height)
                feature["image/object/bbox/xmax"].float_list.value.append((x + box_width) / width)
                feature["image/object/bbox/ymax"].float_list.value.append((y + box_height) / height)
                feature["image/object/class/label"].int64_list.value.append(item["category_id"])
            writer.write(example.SerializeToString())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
