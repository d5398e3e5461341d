"""Fingerprints of all that decides each stage's result."""

import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path

import pipeline
import transforms
from pipeline.config import rendering
from pipeline.formats.sources import Source
from pipeline.output import swap
from pipeline.output.manifest import Fingerprints
from pipeline.planning.plan import Plan
from pipeline.runtime import storage
from transforms.preparing import Tokenizers
from transforms.user import PickledFunction, UserFunction

_FIT_KEYS = ("features", "label", "weight", "preprocessing_fn", "transform_from")
_WRITE_KEYS = ("output",)
"""Every key of the config that is in neither list belongs to Prepare."""


def of_stages(
    plan: Plan, sources: Sequence[Source], function: UserFunction | None, tokenizers: Tokenizers
) -> Fingerprints:
    """Each covers its part of the config, the files that it reads, and the stage before it."""
    settings = rendering.settings_of(plan.config)
    for_fit = {key: settings.pop(key, None) for key in _FIT_KEYS}
    for_write = {key: settings.pop(key, None) for key in _WRITE_KEYS}
    prepare = _digest(code_version(), settings, sources, _rules_for_rows(plan, tokenizers))
    fit = _digest(
        prepare, for_fit, plan.config.output.format, _fit_inputs(plan, function), tokenizers
    )
    return Fingerprints(
        code=code_version(), prepare=prepare, fit=fit, write=_digest(fit, for_write)
    )


def of_request(
    plan: Plan, sources: Sequence[Source], function: UserFunction | None, tokenizers: Tokenizers
) -> str | None:
    """Stands for the config and the input alone. Every release computes the same one.

    A callable has none, since its pickle leaves out the code that it imports.
    """
    if isinstance(function, PickledFunction):
        return None
    earlier = plan.config.transform_from
    graph = swap.finished(earlier).run if earlier else function
    settings = rendering.settings_of(plan.config)
    retyped = {
        name: kind for name, kind in plan.key_types.items() if kind != plan.columns[name].type.name
    }
    settings.get("split", {}).pop("hash_as", None)
    return _digest(
        settings,
        list(sources),
        graph,
        *retyped.items(),
        *(one.checksum for one in tokenizers.values()),
    )


@functools.cache
def code_version() -> str:
    """Returns a hash of Recordmill's own source, which changes more often than its number."""
    digest = hashlib.sha256()
    for package in pipeline, transforms:
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _rules_for_rows(plan: Plan, tokenizers: Tokenizers) -> list[object]:
    """Returns the little that Prepare knows of the features and of the output."""
    labels = [
        (one.name, one.column.name, one.feature and one.feature.ops[0]) for one in plan.labels
    ]
    return [
        [column.name for column in plan.inputs],
        labels,
        plan.refusing_ops,
        [(column.name, feature.name) for column, feature in plan.gapless_features],
        [(one.name, one.ops, one.inputs, tokenizers[one.name]) for one in plan.dag.prepared],
        plan.has_out_of_fold_values,
        plan.config.output.shuffle,
        plan.encoding.is_ranking,
    ]


def _fit_inputs(plan: Plan, function: UserFunction | None) -> object:
    if plan.config.transform_from:
        return swap.finished(plan.config.transform_from).run
    return function, [storage.checksum(path) for path in plan.dag.files]


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
