"""The file from which the Object Detection API takes the names of the classes."""

from google.protobuf import text_encoding

from transforms.columns import boxes
from transforms.features.stored import StoredFeatures

PATH = "label_map.pbtxt"


def files(features: StoredFeatures) -> dict[str, bytes]:
    """Returns the file by its name, or {} if no feature has boxes."""
    feature = features.get(boxes.CLASS_IDS)
    if not (feature and feature.numbers_boxes):
        return {}
    items = [
        f'item {{\n  id: {class_id}\n  name: "{text_encoding.CEscape(name, as_utf8=True)}"\n}}\n'
        for class_id, name in enumerate(feature.fitted["classes"])
        if class_id
    ]
    return {PATH: "".join(items).encode()}
