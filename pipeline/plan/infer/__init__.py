"""Fills in what a config leaves out, from a sample of the train files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pipeline.config.labels import Label
from pipeline.config.model import Config
from pipeline.config.uses import Role
from pipeline.input import readers
from pipeline.input.readers.base import Reader
from pipeline.input.sources import Source
from pipeline.plan import expressions
from pipeline.plan.base_output import BaseOutput
from pipeline.plan.infer import choices, columns, features, ids, pretrained, side_tables
from pipeline.plan.infer.guess import Guess
from pipeline.plan.infer.inherited import InheritedConfig, inherited_input
from pipeline.plan.infer.resolved import Resolved
from pipeline.plan.infer.sample import Sample, Sampler
from pipeline.plan.infer.verify.expectations import Expectations, Expected
from pipeline.plan.infer.verify.unexpected_cells import Evidence, UnexpectedCells
from transforms.columns.spelling import Column
from transforms.ops import parse_op
from transforms.ops.base import Op
from transforms.options import resolve_name


def resolve(
    config: Config,
    sources: Sequence[Source],
    output: str | None = None,
    evidence: Sequence[Evidence] = (),
    *,
    checks_all: bool = False,
) -> Resolved:
    """Settles the format, each column's type, the features and the split's defaults.

    Args:
        output: The job's own folder, whose files are no part of a side table.
        evidence: Those of earlier attempts at the job, which are added to the sample.
        checks_all: Whether the job is to check the inferred types of unused columns too.
    """
    base = BaseOutput(config.transform_from) if config.transform_from else None
    earlier = InheritedConfig(base) if base else None
    given = inherited_input(config.input, base) if base else config.input
    given, sources = readers.arranged(given, sources)
    in_train = [one for one in sources if one.split in ("", config.split.train)]
    train = readers.filled_first(in_train or sources)
    named = [*config.columns, *config.columns_for(Role.NAMED), *config.drop]
    named += earlier.config.columns if earlier else ()
    named = [name for name in named if name not in config.added_columns]
    options = readers.reader_for(given).sniff(train[0], named)
    for _, unexpected in evidence:
        options = readers.reader_for(options).widened(given, unexpected.records)
    if earlier and not config.input.names:
        options = earlier.named(options)

    reader = readers.reader_for(options)
    sampler = Sampler(reader, train, named)
    first_rows = sampler.first_rows
    config = earlier.config_for(config, list(first_rows.cells)) if earlier else config
    if reader.label and not (config.label or earlier):
        config = config.changed(label=Label(column=reader.label))
    implied = reader.implied(list(first_rows.cells))
    config = config.changed(input=options, columns=implied | config.columns)
    resolved = Resolved(config, sources, base, cell_bytes=first_rows.cell_bytes)
    side_tables.resolve(resolved, output)
    pretrained.resolve(resolved, first_rows.cells)
    config = resolved.config = _with_spelt_otherwise(resolved.config, first_rows)

    first_rows = first_rows.without_held_out(config)
    first_guesses = columns.guess_all(first_rows, config, reader)
    sample = first_rows
    if _open_columns(config, first_rows) and not sampler.first_rows.is_whole:
        sample = sampler.spread().without_held_out(config)
    sample, guesses = _guessed(sample, first_rows, first_guesses, config, reader, evidence)
    expressions.check_names(config, sample.cells)
    choices.type_columns(resolved, guesses, sample, reader)
    spellings = {name: one.under(options) for name, one in resolved.config.columns.items()}
    known_ids = {name: one for _, found in evidence for name, one in found.ids.items()}
    open_columns = {name: one for name, one in spellings.items() if name not in implied}
    verdicts = ids.verdicts(sample.cells, open_columns, known_ids, is_whole=first_rows.is_whole)
    id_columns = {name for name, is_id in verdicts.items() if is_id}
    if config.infers_features:
        choices.choose_features(resolved, sample, id_columns, reader)
    has_all_rows = first_rows.is_whole and len(train) == len(sources)
    if not (has_all_rows or first_rows.cells.keys() <= implied.keys()):
        resolved.expected = _expectations(config, resolved.config.columns, sample)
        if checks_all:
            spare = _expected(config, resolved.config.columns, sample, sample.cells)
            resolved.expected = replace(resolved.expected, spare=spare)
        if checks_all or config.infers_features or config.places_by_example:
            doubtful = {name: (spellings[name], is_id) for name, is_id in verdicts.items()}
            resolved.expected = replace(resolved.expected, ids=doubtful)
    row_numbers = ids.row_numbers(spellings, has_header=bool(options.header))
    ignored = {*id_columns, *row_numbers, *sample.incidental, *reader.notes}
    resolved.config = choices.with_ignored(resolved.config, ignored).with_defaults()
    return resolved


def without_sample(config: Config, output: str | None = None) -> Resolved:
    """Fills the gaps of a config that gives every column's type, by type alone."""
    base = BaseOutput(config.transform_from) if config.transform_from else None
    if base:
        config = InheritedConfig(base).config_for(config, list(config.columns))
    resolved = Resolved(config, [], base)
    side_tables.resolve(resolved, output)
    pretrained.resolve(resolved, {})
    config = resolved.config
    if config.infers_features:
        spared = config.excluded_from_inference
        chains: dict[str, tuple[Op, ...]] = {
            name: (parse_op(features.by_type(column)),)
            for name, column in config.columns.items()
            if column.type and name not in spared
        }
        chains |= resolved.joined_features
        choices.add_features(resolved, chains | choices.derived_features(config))
    named_as_ids = [name for name in config.columns if ids.is_named_as_row_id(name)]
    resolved.config = choices.with_ignored(resolved.config, named_as_ids).with_defaults()
    return resolved


def _with_spelt_otherwise(config: Config, first_rows: Sample) -> Config:
    """Lists the columns that an expression names in another letter case than the file does."""
    known = {*config.columns, *config.added_columns, *first_rows.cells}
    unknown = set(config.columns_for(Role.EXPRESSION)) - known
    meant = filter(None, (resolve_name(name, first_rows.cells) for name in sorted(unknown)))
    return config.changed(columns=dict.fromkeys(meant, Column()) | config.columns)


def _guessed(
    sample: Sample,
    first_rows: Sample,
    first_guesses: dict[str, Guess],
    config: Config,
    reader: Reader,
    evidence: Sequence[Evidence],
) -> tuple[Sample, dict[str, Guess]]:
    """Returns the sample with all that the first rows and the evidence add, and its guesses."""

    def guess_all(sample: Sample) -> dict[str, Guess]:
        guesses = columns.guess_all(sample, config, reader)
        for name, first in first_guesses.items():
            if guesses[name].ambiguity and first.column.type != "string" and not first.ambiguity:
                guesses[name] = first
        return guesses

    guesses = first_guesses
    if sample is not first_rows:
        guesses = guess_all(sample)
        readable = {name: one.column for name, one in guesses.items() if not one.is_unreadable}
        expected = _expectations(config, readable, sample)
        if unexpected := UnexpectedCells.among_first(first_rows, expected):
            evidence = [(expected, unexpected), *evidence]
    for expected, unexpected in evidence:
        sample = unexpected.added_to(sample, expected)
    return sample, guess_all(sample) if evidence else guesses


def _open_columns(config: Config, sample: Sample) -> list[str]:
    """Returns the columns of which the cells decide something that matters to the output."""
    if config.infers_features:
        return list(sample.cells)
    used = dict.fromkeys([*config.columns_for(Role.USED | Role.SPLIT_KEY)])
    needed = sample.cells if config.needs_all_columns or config.places_by_example else used
    added = set(config.added_columns)
    in_files = [name for name in needed if name not in added]
    return [name for name in in_files if columns.is_open(config.columns.get(name, Column()))]


def _expectations(given: Config, typed: Mapping[str, Column], sample: Sample) -> Expectations:
    expected = _expected(given, typed, sample, _open_columns(given, sample))
    reads_all = given.needs_all_columns or given.places_by_example
    looks_for_more = reads_all and not given.transform_from
    return Expectations(expected, frozenset({*sample.cells, *typed}) if looks_for_more else None)


def _expected(
    given: Config, typed: Mapping[str, Column], sample: Sample, names: Iterable[str]
) -> dict[str, Expected]:
    present = sorted(set(names).intersection(typed, sample.cells))
    spellings = {name: typed[name].under(given.input) for name in present}
    return {
        name: Expected.of(sample.cells[name], spelling)
        for name, spelling in spellings.items()
        if not spelling.column_type.is_file
    }
