"""Fetches the tokenizers that features name, and fills in the settings that they decide."""

import functools
import importlib.util
import posixpath
from collections.abc import Collection, Mapping

import pyarrow as pa

from pipeline.config.expressions import columns_in
from pipeline.config.model import Config
from pipeline.errors import ConfigError
from pipeline.input.parsing import strings
from pipeline.messages.findings import Finding
from pipeline.output import layout
from pipeline.plan.infer.resolved import Resolved
from pipeline.runtime import storage
from transforms.columns.spelling import Column
from transforms.ops.interfaces import Pretrained
from transforms.options import resolve_name
from transforms.pretrained.tokenizer import EXTRA, FILES, MAIN_FILE, Tokenizer


def resolve(resolved: Resolved, sample: Mapping[str, pa.Array]) -> None:
    """Adds the tokenizers, and makes the columns that they read verbatim."""
    config, fetch_once = resolved.config, functools.cache(fetch)
    features = dict(config.features or {})
    for name, chain in config.declared_features.items():
        if not isinstance(op := chain[-1], Pretrained):
            continue
        if not importlib.util.find_spec("tokenizers"):
            raise ConfigError(f"features.{name}: {EXTRA}.")
        source = op.tokenizer_source
        if base := resolved.base:
            folder = base.manifest.features[name].fitted["asset"]
            source = storage.join(base.folder, layout.GRAPH, "assets", folder), None
        try:
            resolved.tokenizers[name] = fetch_once(*source)
            features[name] = (*chain[:-1], op.with_tokenizer(resolved.tokenizers[name]))
        except ValueError as error:
            raise ConfigError(f"features.{name}: {error}.") from None
    if resolved.tokenizers:
        text_columns = {
            column for name in resolved.tokenizers for column in config.feature_sources[name]
        }
        resolved.config = _with_verbatim(config.changed(features=features), text_columns, sample)
        for name in sorted(text_columns & config.derive.keys()):
            resolved.findings += _on_trimming(name, config, sample)


def fetch(name: str, revision: str | None) -> Tokenizer:
    """Reads a tokenizer from a folder, or from the Hugging Face Hub by way of its cache.

    Raises a ValueError if there is no usable tokenizer.
    """
    is_folder = name.startswith("/") or "://" in name
    if is_folder and revision:
        raise ValueError(f"{name} is a folder, which has no `revision`")
    folder = name if is_folder else _downloaded(name, revision)
    paths = {file: storage.join(folder, file) for file in FILES}
    files = {file: storage.read(path) for file, path in paths.items() if storage.exists(path)}
    if MAIN_FILE not in files:
        raise ValueError(
            f"{name} has no {MAIN_FILE}. In `transformers`, `save_pretrained` writes one"
        )
    tokenizer = Tokenizer.of(files, None if is_folder else posixpath.basename(folder))
    try:
        _ = tokenizer.pad_id
    except Exception as error:  # The library raises no narrower class.
        raise ValueError(f"the files of {name} are not a tokenizer's: {error}") from None
    return tokenizer


def _downloaded(name: str, revision: str | None) -> str:
    """Returns a folder in the hub's cache, whose name is the commit."""
    import huggingface_hub
    from huggingface_hub.utils import disable_progress_bars

    try:
        with disable_progress_bars():
            return huggingface_hub.snapshot_download(
                name, revision=revision, allow_patterns=list(FILES)
            )
    except (OSError, ValueError) as error:
        reason = " ".join(str(error).split())[:300].rstrip(".")
        raise ValueError(
            f"{name} is not a folder, and cannot be fetched from the Hugging Face Hub: {reason}"
        ) from None


def _on_trimming(derived: str, config: Config, sample: Mapping[str, pa.Array]) -> list[Finding]:
    """Warns if an expression drops spaces that the tokenizer would have had ids for."""
    read_names = set(columns_in(config.derive[derived]))
    for name in reversed(config.derive):
        read_names |= (
            set(columns_in(config.derive[name])) if resolve_name(name, read_names) else set()
        )
    for name, cells in sample.items():
        is_read = resolve_name(name, read_names) and cells.type == pa.string()
        if is_read and strings.share(cells, r"^\s|\s$"):
            message = (
                f"Column {name!r} has spaces or line breaks at the ends of its cells, which the"
                f" expression of {derived!r} does not see. To tokenize those too, join the texts in"
                " the file."
            )
            return [Finding("trimmed_text", message, columns=(name,))]
    return []


def _with_verbatim(
    config: Config, text_columns: Collection[str], file_columns: Collection[str]
) -> Config:
    """Returns the config with the tokenized text columns marked `verbatim`.

    A tokenizer has ids for spaces and for separate accents, so it must see the text unchanged.
    """

    def verbatim(columns: dict[str, Column], names: Collection[str]) -> dict[str, Column]:
        selected = {name: columns.get(name, Column()) for name in sorted(names)}
        return columns | {
            name: column.changed(type="string", verbatim=True)
            for name, column in selected.items()
            if column.verbatim is None and column.column_type.is_text and not column.row_shape
        }

    in_files = {name for name in text_columns if name in file_columns or name in config.columns}
    joins = [
        join.changed(
            columns=verbatim(
                join.columns, [join.added[name] for name in text_columns if name in join.added]
            )
        )
        for join in config.join
    ]
    return config.changed(columns=verbatim(config.columns, in_files), join=tuple(joins))
