"""Every op that a config can name."""

from typing import Any

from transforms.ops import boxes, image, keep, labels, mask
from transforms.ops.base import Op
from transforms.ops.categories import frequency, hashing, one_hot, target_mean, vocabulary
from transforms.ops.interfaces import Pretrained, ReadsFiles
from transforms.ops.numbers import arithmetic, buckets, calendar, quantile, scaling
from transforms.ops.text import chat, tfidf, tokens
from transforms.options import suggest

OPS: dict[str, type[Op]] = {
    "keep": keep.Keep,
    "z_score": scaling.ZScore,
    "min_max": scaling.MinMax,
    "robust": scaling.Robust,
    "quantile": quantile.Quantile,
    "log1p": arithmetic.Log1p,
    "clip": arithmetic.Clip,
    "bucketize": buckets.Bucketize,
    "vocabulary": vocabulary.CategoryVocabulary,
    "one_hot": one_hot.OneHot,
    "multi_hot": one_hot.MultiHot,
    "hash": hashing.Hash,
    "cross": hashing.Cross,
    "frequency": frequency.Frequency,
    "target_mean": target_mean.TargetMean,
    "calendar": calendar.Calendar,
    "tokens": tokens.Tokens,
    "chat": chat.Chat,
    "tfidf": tfidf.TfIdf,
    "image": image.Image,
    "mask": mask.Mask,
    "boxes": boxes.Boxes,
}


def file_options() -> set[str]:
    """Returns the options, of any op, that hold a path."""
    return {name for op in OPS.values() if issubclass(op, ReadsFiles) for name in op.file_options}


def folder_options() -> set[str]:
    """Returns the options that hold the path of a folder, or else the name of a model."""
    return {name for op in OPS.values() if issubclass(op, Pretrained) for name in op.folder_options}


def parse_stored_op(settings: dict[str, Any]) -> Op:
    """Parses an op of a manifest, which may also be an implied op of a label or a weight."""
    implied = labels.IMPLIED_OPS.get(settings["op"])
    return implied(**settings) if implied else parse_op(settings)


def parse_op(settings: Any) -> Op:
    """Returns the op that `{"op": name, ...}`, or its bare name, describes."""
    if isinstance(settings, Op):
        return settings
    if isinstance(settings, str):
        settings = {"op": settings}
    if not isinstance(settings, dict) or "op" not in settings:
        raise ValueError("expected an op, such as {op: z_score}")
    name = str(settings["op"])
    if name not in OPS:
        raise ValueError(f"unknown op {name!r}. {suggest(name, OPS)}")
    variants = [variant for key, variant in OPS[name].variants.items() if key in settings]
    return (variants[0] if variants else OPS[name]).model_validate(settings)
