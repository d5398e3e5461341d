"""Fills in the settings of the features that have a pretrained tokenizer, and of their columns."""

import functools
import importlib.util
from collections.abc import Callable, Collection, Mapping

import pyarrow as pa

from pipeline.config.labels import Label
from pipeline.config.model import Config
from pipeline.errors import ConfigError
from pipeline.input import readers
from pipeline.output import layout
from pipeline.plan.infer import lists, tokenizer_files
from pipeline.plan.infer.resolved import Resolved
from pipeline.rows.column_names import folded
from pipeline.runtime import storage
from transforms.columns.spelling import Column
from transforms.ops import parse_op
from transforms.ops.interfaces import Pretrained
from transforms.pretrained.tokenizer import EXTRA

Sample = Mapping[str, pa.Array]


def resolve(resolved: Resolved, sample: Sample, later_columns: Collection[str] = ()) -> None:
    """Adds the tokenizers, and says how the columns that they read are to be parsed.

    Args:
        later_columns: The columns that only rows beyond the sample have.
    """
    config, base = resolved.config, resolved.base
    features, fetch = dict(config.features or {}), functools.cache(tokenizer_files.fetch)
    for name, op in config.pretrained_ops.items():
        if not importlib.util.find_spec("tokenizers"):
            raise ConfigError(f"features.{name}: {EXTRA}.")
        try:
            if base:
                folder = base.manifest.features[name].fitted["asset"]
                resolved.tokenizers[name] = fetch(
                    storage.join(base.folder, layout.GRAPH, "assets", folder), None
                )
                continue
            resolved.tokenizers[name] = fetch(*op.tokenizer_source)
            op = _with_context(op, config, [*sample, *later_columns])
            op = _for_lists(op, config.feature_sources[name], config, sample)
            features[name] = (*features[name][:-1], op.with_tokenizer(resolved.tokenizers[name]))
        except ValueError as error:
            raise ConfigError(f"features.{name}: {error}.") from None
    if resolved.tokenizers and not base:
        config = _with_tags(_with_words(config.changed(features=features), sample), sample)
        file_columns = [*sample, *later_columns]
        resolved.config = _respelt(config, config.tokenized_texts, file_columns, _as_text)


def awaits_columns(config: Config) -> bool:
    """Whether an op would read a column such as `system`, if a later row turned out to have it."""
    return any(None in op.context_columns.values() for op in config.pretrained_ops.values())


def with_spaces_kept(config: Config) -> Config:
    """Marks the strings that tokenized texts are derived from `verbatim`, once types are known."""

    def verbatim(column: Column) -> Column:
        return _as_text(column) if column.type == "string" and not column.row_shape else column

    derived = config.tokenized_texts & config.derive.keys()
    if not derived or config.transform_from:
        return config
    return _respelt(config, config.lineage(derived), (), verbatim)


def _with_context(op: Pretrained, config: Config, file_columns: Collection[str]) -> Pretrained:
    """Gives each unset option such as `system` the column of that name, unless it is dropped."""
    names = [*file_columns, *config.columns, *config.added_columns]
    columns = {folded(name): name for name in names if name not in config.drop}
    unset = [option for option, column in op.context_columns.items() if column is None]
    return op.changed(**{option: columns[option] for option in unset if option in columns})


def _for_lists(
    op: Pretrained, sources: Collection[str], config: Config, sample: Sample
) -> Pretrained:
    """Returns the op that reads words, if its column holds lists."""
    if not op.option_for_words or not any(_holds_lists(name, config, sample) for name in sources):
        return op
    if len(sources) > 1:
        raise ValueError("its `columns` hold lists of words, and a pair takes two texts")
    for_words = parse_op(op.model_dump(exclude_defaults=True) | {op.option_for_words: True})
    assert isinstance(for_words, Pretrained)
    return for_words


def _with_words(config: Config, sample: Sample) -> Config:
    ops = config.pretrained_ops.items()
    names = [config.feature_sources[name][0] for name, op in ops if op.reads_words]
    return _as_lists(config, names, sample)


def _with_tags(config: Config, sample: Sample) -> Config:
    """Makes ordered labels of the aligned columns. Without a `label`, they become the labels."""
    aligned = [name for op in config.pretrained_ops.values() for name in op.aligned]
    unstored = [name for name in aligned if name not in config.declared_features]
    labels = tuple(
        label.changed(ordered=True) if label.column in aligned else label
        for label in config.labels or [Label(column=name) for name in unstored]
    )
    if aligned and labels:
        is_list = config.targets.is_list or len(labels) > 1
        config = config.changed(label=labels if is_list else labels[0])
    return _as_lists(config, aligned, sample)


def _as_lists(config: Config, names: Collection[str], sample: Sample) -> Config:
    """Gives columns the shape of a list. A cell that is a plain text is cut at its spaces."""
    columns = dict(config.columns)
    for name in names:
        column = columns.get(name, Column())
        if (name in sample or name in columns) and not column.row_shape:
            is_text = name in sample and (
                not _holds_lists(name, config, sample) or lists.printed_shape(sample[name])
            )
            columns[name] = (
                column.changed(separator=" ") if is_text else column.changed(shape=(None,))
            )
    return config.changed(columns=columns)


def _holds_lists(name: str, config: Config, sample: Sample) -> bool:
    column = config.columns.get(name, Column())
    if column.row_shape or name not in sample:
        return bool(column.row_shape)
    wraps_scalars = readers.reader_for(config.input).wraps_scalars
    return bool(lists.items_and_shape(sample[name], column, wraps_scalars=wraps_scalars)[1])


def _as_text(column: Column) -> Column:
    """A tokenizer has ids for spaces and for separate accents, so it must see the text as it is."""
    is_open = column.verbatim is None and column.column_type.is_text
    return column.changed(type="string", verbatim=True) if is_open else column


def _respelt(
    config: Config,
    names: Collection[str],
    file_columns: Collection[str],
    change: Callable[[Column], Column],
) -> Config:
    """Returns the config with a change to some columns of the input or of its side tables."""

    def changed(columns: dict[str, Column], chosen: Collection[str]) -> dict[str, Column]:
        return columns | {name: change(columns.get(name, Column())) for name in sorted(chosen)}

    in_files = {name for name in names if name in file_columns or name in config.columns}
    joins = [
        join.changed(
            columns=changed(
                join.columns, [join.added[name] for name in names if name in join.added]
            )
        )
        for join in config.join
    ]
    return config.changed(columns=changed(config.columns, in_files), join=tuple(joins))
