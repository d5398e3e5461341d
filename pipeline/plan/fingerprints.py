"""Fingerprints of everything that decides each stage's result.

A fingerprint hashes the content as JSON, so renaming a class or a field does not change it.
"""

import contextlib
import dataclasses
import functools
import hashlib
import importlib.metadata
import json
import re
from collections.abc import Collection, Sequence
from dataclasses import astuple, replace
from typing import Any

import pydantic

from pipeline.config import rendering
from pipeline.input.sources import Source
from pipeline.output.manifest import Fingerprints
from pipeline.output.publish.destination import Destination
from pipeline.plan.graph_sources import GraphSource
from pipeline.plan.infer.resolved import Resolved
from pipeline.plan.plan import Plan
from pipeline.plan.precision import wide_columns, with_wide
from pipeline.plan.prepare_plan import ColumnUse
from pipeline.runtime import held_folders, storage
from pipeline.runtime.code_version import code_version
from pipeline.runtime.exchange import Sizes
from transforms.columns.raw_column import RawColumn
from transforms.features.dag import Feature

_WRITE_KEYS = ("output", "checks")
"""The keys of the config that change neither the rows nor the graph."""

_LIBRARIES = ("duckdb", "numpy", "pillow", "pyarrow", "tensorflow", "tokenizers")


def of_stages(
    plan: Plan, resolved: Resolved, graph: GraphSource, destination: Destination, sizes: Sizes
) -> Fingerprints:
    """Returns the fingerprint of each stage.

    A fingerprint covers the stage's plan, the files that the stage reads, and the stage before it.
    """
    prepare_plan, settings = plan.prepare, rendering.settings_of(plan.config)
    write_settings = {key: settings.pop(key, None) for key in _WRITE_KEYS}
    code = code_version(), _library_versions(), astuple(sizes)
    files = _files(resolved.all_sources), destination.number, destination.after_run
    tokenizers = _tokenizers(resolved)
    prepare_tokenizers = [tokenizers[feature.name] for feature in prepare_plan.tokenized]
    all_folds = replace(prepare_plan, split=prepare_plan.split.changed(fold=None))
    parse = _digest(code, _content(all_folds), files, prepare_tokenizers)
    prepare = _digest(parse, prepare_plan.split.fold)
    graph_files = [storage.checksum(path) for path in graph.files]
    fit = _digest(
        prepare, settings, plan.config.output.format, graph.content, graph_files, tokenizers
    )
    write = _digest(fit, write_settings)
    return Fingerprints(code=code_version(), parse=parse, prepare=prepare, fit=fit, write=write)


def of_request(plan: Plan, resolved: Resolved, graph: GraphSource) -> str:
    """Returns a fingerprint of the config, the input and the code, as a rerun would find them."""
    wide = wide_columns(plan.config)
    settings = rendering.settings_of(with_wide(plan.config, wide, None))
    files = _files(resolved.all_sources)
    digest = _digest(code_version(), settings, files, graph.content, _tokenizers(resolved))
    return for_wide_columns(digest, wide)


def for_wide_columns(request: str, wide: Collection[str]) -> str:
    """Returns the fingerprint that `of_request` gives if the config marks these columns `wide`."""
    digest = request.partition("-")[0]
    return f"{digest}-{_digest(sorted(wide))[:16]}" if wide else digest


@functools.cache
def _library_versions() -> dict[str, str]:
    versions = {}
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions


def _content(value: Any) -> Any:
    """Returns a plan, or a part of one, as JSON data."""
    match value:
        case ColumnUse(kept, unused, plain):  # `RowsCheckpoint` compares the plain columns itself.
            return sorted(set(kept) - set(plain)), sorted(unused - set(plain))
        case RawColumn(name=name):  # The plan has each column's spelling or SQL.
            return name
        case Feature(name=name, sources=sources):
            return name, _content(value.ops), _content(sources)
        case pydantic.BaseModel():
            return value.model_dump(mode="json")
        case dict():
            return {key: _content(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(_content, value))
    if dataclasses.is_dataclass(value):
        return [_content(getattr(value, field.name)) for field in dataclasses.fields(value)]
    return value


def _files(sources: Sequence[Source]) -> list[object]:
    return [
        [
            (file.path, file.identity, file.split, file.column, file.partitions)
            for file in source.files
        ]
        for source in sources
    ]


def _tokenizers(resolved: Resolved) -> dict[str, str]:
    return {name: tokenizer.checksum for name, tokenizer in resolved.tokenizers.items()}


def _digest(*parts: object) -> str:
    # A table in memory is saved in a folder of a random name, which must not tell runs apart.
    text = re.sub(held_folders.TEMPORARY_NAME, "", json.dumps(parts))
    return hashlib.sha256(text.encode()).hexdigest()
