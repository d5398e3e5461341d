"""Fingerprints of all that decides each stage's result.

They hash JSON of the content, so no name of a class or a field is a part of them.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import json
from collections.abc import Collection, Sequence
from dataclasses import astuple

from pipeline.config import rendering
from pipeline.formats.sources import Source
from pipeline.output.manifest import Fingerprints
from pipeline.output.publishing import swap
from pipeline.output.publishing.staging import Append
from pipeline.planning.inference.resolved import Resolved
from pipeline.planning.plan import Plan
from pipeline.planning.precision import wide_columns, with_wide
from pipeline.runtime import storage
from pipeline.runtime.code_version import code_version
from pipeline.runtime.exchange import Sizes
from transforms.ops.base import Op
from transforms.user import PickledFunction, UserFunction

_FIT_KEYS = ("features", "label", "weight", "derive", "drop", "preprocessing_fn", "transform_from")
_WRITE_KEYS = ("output", "checks")
"""Every key of the config that is in neither list belongs to Prepare."""

_LIBRARIES = ("duckdb", "numpy", "pillow", "pyarrow", "tensorflow", "tokenizers")


def of_stages(
    plan: Plan,
    resolved: Resolved,
    function: UserFunction | None,
    sizes: Sizes = Sizes(),
    append: Append | None = None,
) -> Fingerprints:
    """Each covers its part of the config, the files that it reads, and the stage before it.

    Which of the plain columns are read is not Prepare's part. `prepare.reuse` looks at that.
    """
    settings, sources = rendering.settings_of(plan.config), resolved.all_sources
    for_fit = {key: settings.pop(key, None) for key in _FIT_KEYS}
    for_write = {key: settings.pop(key, None) for key in _WRITE_KEYS}
    fold = settings.get("split", {}).pop("fold", None)
    code = code_version(), _library_versions(), astuple(sizes)
    files = _files(sources), append and astuple(append)
    parse = _digest(code, settings, files, _rules_for_rows(plan, resolved))
    prepare = _digest(parse, fold)
    fit_inputs = _fit_inputs(plan, function), _tokenizers(resolved)
    fit = _digest(prepare, for_fit, plan.config.output.format, fit_inputs)
    write = _digest(fit, for_write)
    return Fingerprints(code=code_version(), parse=parse, prepare=prepare, fit=fit, write=write)


def of_request(plan: Plan, resolved: Resolved, function: UserFunction | None) -> str | None:
    """Stands for the config, the input and the code, as a rerun would find them.

    A callable has none, since its pickle leaves out the code that it imports.
    """
    if isinstance(function, PickledFunction):
        return None
    config, wide = plan.config, wide_columns(plan.config)
    earlier = config.transform_from
    graph = swap.finished(earlier).graph_run if earlier else _function(function)
    settings = rendering.settings_of(with_wide(config, wide, None))
    files = _files(resolved.all_sources)
    digest = _digest(code_version(), settings, files, graph, _tokenizers(resolved))
    return for_wide_columns(digest, wide)


def for_wide_columns(request: str, wide: Collection[str]) -> str:
    """Returns `of_request` of the same config, if that said of some columns that they are wide."""
    digest = request.partition("-")[0]
    return f"{digest}-{_digest(sorted(wide))[:16]}" if wide else digest


@functools.cache
def _library_versions() -> dict[str, str]:
    versions = {}
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions


def _rules_for_rows(plan: Plan, resolved: Resolved) -> list[object]:
    """Returns the little that Prepare knows of the features and of the output."""
    config, plain = plan.config, set(plan.plain_columns)
    labels = [
        (one.name, one.column.name, one.feature and _ops(one.feature.ops[:1]))
        for one in plan.labels
    ]
    join_keys = [column for table in plan.side_tables for column in table.ours.columns]
    read = {
        name for one in [*plan.rule_columns, *plan.conditions, *join_keys] for name in one.lineage
    }
    read |= {name for one in config.shape.context_columns for name in plan.columns[one].lineage}
    return [
        sorted({column.name for column in plan.inputs} - plain),
        sorted(plan.unused_columns - plain),
        {name: sql for name, sql in config.derive.items() if name in read},
        [list(timeline.histories) for timeline in plan.timelines],
        labels,
        sorted(config.label_sources),
        [(one.columns[0].name, _ops(one.ops)) for one in plan.partial_labels],
        [(column.name, _ops([op])) for column, op in plan.refusing_ops],
        config.weight,
        [
            (column.name, feature.name, feature.ops[0].op)
            for column, feature in plan.gapless_features
        ],
        [
            (one.name, _ops(one.ops), [column.name for column in one.inputs])
            for one in plan.dag.prepared
        ],
        [resolved.tokenizers[one.name].checksum for one in plan.dag.prepared],
        plan.has_out_of_fold_values,
        bool(config.transform_from),
        config.output.shuffle,
        plan.encoding.is_ranking,
    ]


def _fit_inputs(plan: Plan, function: UserFunction | None) -> object:
    if plan.config.transform_from:
        return swap.finished(plan.config.transform_from).graph_run
    return _function(function), [storage.checksum(path) for path in plan.dag.files]


def _function(function: UserFunction | None) -> object:
    return function and (function.name, hashlib.sha256(function.source).hexdigest())


def _files(sources: Sequence[Source]) -> list[object]:
    return [
        [
            (file.path, file.identity, file.split, file.column, file.partitions)
            for file in source.files
        ]
        for source in sources
    ]


def _ops(ops: Sequence[Op]) -> list[object]:
    return [op.model_dump(mode="json") for op in ops]


def _tokenizers(resolved: Resolved) -> dict[str, str]:
    return {name: tokenizer.checksum for name, tokenizer in resolved.tokenizers.items()}


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
