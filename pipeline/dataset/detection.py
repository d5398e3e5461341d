"""The form in which a detector takes images and boxes, in training and once it is exported."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pipeline.output.manifest import Manifest
from transforms.columns import boxes
from transforms.lazy import Tensor, tf

PADDING = -1


@dataclass(frozen=True)
class Detection:
    """Boxes are `[ymin, xmin, ymax, xmax]` in pixels of the resized image, as Keras's `yxyx`."""

    manifest: Manifest

    @classmethod
    def of(cls, manifest: Manifest) -> "Detection | None":
        """Returns None unless the output's label is boxes."""
        is_label = boxes.CLASS_IDS in manifest.targets.labels
        return (
            cls(manifest) if is_label and manifest.features[boxes.CLASS_IDS].numbers_boxes else None
        )

    def inputs(self, features: Mapping[str, Tensor]) -> Any:
        """Returns the images, or if there are other features too, a dict with them as `images`."""
        own = boxes.IMAGE, boxes.HEIGHT, boxes.WIDTH
        others = {
            name: features[name]
            for name, feature in self.manifest.features.items()
            if name not in own and not feature.targets
        }
        return {"images": features[boxes.IMAGE], **others} if others else features[boxes.IMAGE]

    def batch(self, features: Mapping[str, Tensor]) -> tuple[Any, ...]:
        """Returns the inputs, the targets and any weight, given features whose lists are ragged.

        A crowd is no one object, and is left out. All batches are padded to the most boxes that an
        image of the output has, so that a compiled model sees one shape.
        """
        targets, splits = self.manifest.targets, self.manifest.splits.values()
        most = max(
            length
            for split in splits
            for length, _ in [[1, 0], *split.lengths.get(boxes.CLASS_IDS, ())]
        )
        is_single = features[boxes.IS_CROWD] == 0

        def padded(values: Tensor) -> Tensor:
            kept = tf.ragged.boolean_mask(values, is_single)
            return tf.ensure_shape(kept.to_tensor(PADDING, shape=[None, most]), [None, most])

        sizes = self._size * 2
        edges = [
            padded(features[key] * size) for key, size in zip(boxes.CORNERS, sizes, strict=True)
        ]
        labels = {"boxes": tf.stack(edges, axis=-1), "labels": padded(features[boxes.CLASS_IDS])}
        labels |= {name: features[name] for name in targets.labels if name != boxes.CLASS_IDS}
        weight = [features[targets.weight]] if targets.weight else []
        return self.inputs(features), labels, *weight

    def answers(self, output: Any, features: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Returns a model's output, with what a client needs if that has `boxes` or `labels`.

        Those are `image_boxes`, in pixels of the image that was sent, and the names of `classes`.
        """
        served = dict(output) if isinstance(output, Mapping) else {"prediction": output}
        found, ids = served.get("boxes"), served.get("labels")
        if found is not None and found.shape.rank == 3 and found.shape[-1] == 4:
            sizes = tf.stack([features[boxes.HEIGHT], features[boxes.WIDTH]] * 2, axis=-1)
            scales = tf.cast(sizes, tf.float32)[:, None] / (self._size * 2)
            found = tf.cast(found, tf.float32)
            is_padding = tf.reduce_all(found == PADDING, axis=-1, keepdims=True)
            served["image_boxes"] = tf.where(is_padding, found, found * scales)
        if ids is not None and ids.dtype.is_integer:
            names = self.manifest.features[boxes.CLASS_IDS].fitted["classes"]
            served["classes"] = tf.gather(names, tf.maximum(ids, 0))
        return served

    @property
    def _size(self) -> list[int]:
        return self.manifest.features[boxes.IMAGE].fitted["pixels"][:2]
