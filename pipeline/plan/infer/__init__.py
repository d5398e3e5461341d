"""Fills in what a config leaves out, from a sample of the train files."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pipeline.config.labels import Label
from pipeline.config.model import Config
from pipeline.config.uses import Role
from pipeline.errors import ConfigError
from pipeline.input import readers, split_folders
from pipeline.input.readers.annotated.base import BoxReader
from pipeline.input.readers.base import Reader
from pipeline.input.sources import Source
from pipeline.plan import expressions
from pipeline.plan.base_output import BaseOutput
from pipeline.plan.infer import (
    categories,
    choices,
    columns,
    detection,
    features,
    ids,
    past,
    pretrained,
    refit,
    side_tables,
)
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

_AMBIGUITIES = ("ambiguous_comma", "ambiguous_dates")
"""The doubts that one cell settles, even if only the first rows have such a cell."""


def resolve(
    config: Config,
    sources: Sequence[Source],
    output: str | None = None,
    evidence: Sequence[Evidence] = (),
    *,
    checks_all: bool = False,
) -> Resolved:
    """Decides the format, each column's type, the features and the split's defaults.

    Args:
        output: The job's own folder, whose files are no part of a side table.
        evidence: What earlier attempts at the job found beyond the sample. It is added to the
            sample.
        checks_all: Whether the job is to check the inferred types of unused columns too.
    """
    base = BaseOutput(config.transform_from) if config.transform_from else None
    inherited = InheritedConfig(base) if base else None
    given_input = inherited_input(config.input, base) if base else config.input
    given_input, sources, of_folders = split_folders.as_splits(
        given_input, sources, has_own_split="split" in config.model_fields_set
    )
    files, (given_input, sources) = sources, readers.arranged(given_input, sources)
    train_sources = [source for source in sources if source.split in ("", config.split.train)]
    train = readers.filled_first(train_sources or sources)
    named = [*config.columns, *config.columns_for(Role.NAMED), *config.drop]
    named += inherited.config.columns if inherited else ()
    named += (config.boxes.image, *config.boxes.of_boxes) if config.boxes else ()
    named = [name for name in named if name not in config.added_columns]
    options = readers.reader_for(given_input).sniff(train[0], named)
    for _, unexpected in evidence:
        options = readers.reader_for(options).widened(given_input, unexpected.records)
    if inherited and not config.input.names:
        options = inherited.named(options)

    reader = readers.reader_for(options)
    of_reader = list(reader.findings_of(train[0], given_input))
    if boxes := detection.box_columns(config.changed(input=options), base, train[0]):
        config, reader = config.changed(boxes=boxes), readers.reader_for(options, boxes=boxes)
        sources = reader.arrange(files)
        train = [source for source in sources if source.split == train[0].split]
    sampler = Sampler(reader, train, named)
    first_rows = sampler.first_rows
    file_columns = list(first_rows.cells)
    of_split = list(inherited.on_split(config, file_columns)) if inherited else []
    if inherited:
        in_format = config.changed(input=config.input.changed(format=options.format))
        config = inherited.config_for(in_format, file_columns)
    config = config if inherited else _with_own_label(config, reader, file_columns)
    config = config.changed(input=options, columns=reader.implied(file_columns) | config.columns)
    if not inherited:
        config = detection.with_masks(
            detection.with_boxes(config, reader, sources)
            if isinstance(reader, BoxReader)
            else config
        )
    if base:
        detection.check_carried(config, base, file_columns)
    config = _with_carried(config, reader, file_columns)
    resolved = Resolved(config, sources, base, cell_bytes=first_rows.cell_bytes)
    resolved.findings += [*of_folders, *of_split, *of_reader]
    resolved.findings += () if inherited else detection.on_box_table(config, file_columns)
    resolved.findings += (finding for finding in first_rows.findings if finding.outcome == "stop")
    with resolved.stops_first():
        if inherited:
            past.resolve(resolved, inherited, output)
        side_tables.resolve(resolved, output, first_rows.cells)
        refit.resolve(resolved, file_columns)
        later_columns = [name for _, unexpected in evidence for name in unexpected.columns]
        pretrained.resolve(resolved, first_rows.cells, later_columns)
        resolved.config = _with_case_variants(resolved.config, first_rows)
        is_only_train = len(train) == len(sources)
        _fill_in(
            resolved, sampler, reader, evidence, is_only_train=is_only_train, checks_all=checks_all
        )
    resolved.config = pretrained.with_spaces_kept(resolved.config)
    return resolved


def without_sample(config: Config, output: str | None = None) -> Resolved:
    """Completes a config that gives every column's type, choosing by type alone."""
    base = BaseOutput(config.transform_from) if config.transform_from else None
    if config.boxes:
        raise ConfigError("boxes: that is for files. Save the PCollection's rows as a table.")
    config = detection.with_masks(config)
    if config.past:
        raise ConfigError("past: a PCollection has no files beside it. Put the past into it.")
    resolved = Resolved(config, [], base)
    if base:
        inherited = InheritedConfig(base)
        resolved.findings += inherited.on_split(config, list(config.columns))
        resolved.config = inherited.config_for(config, list(config.columns))
        past.resolve(resolved, inherited, output)
    side_tables.resolve(resolved, output, {})
    refit.resolve(resolved, config.columns)
    pretrained.resolve(resolved, {})
    config = resolved.config = pretrained.with_spaces_kept(resolved.config)
    if config.infers_features:
        excluded = config.excluded_from_inference
        chains: dict[str, tuple[Op, ...]] = {
            name: (parse_op(features.by_type(column)),)
            for name, column in config.columns.items()
            if column.type and name not in excluded
        }
        chains |= resolved.joined_features
        choices.add_features(resolved, chains | choices.derived_features(config))
    named_as_ids = [name for name in config.columns if ids.is_named_as_row_id(name)]
    resolved.config = choices.with_ignored(resolved.config, named_as_ids).with_defaults()
    return resolved


def _fill_in(
    resolved: Resolved,
    sampler: Sampler,
    reader: Reader,
    evidence: Sequence[Evidence],
    *,
    is_only_train: bool,
    checks_all: bool,
) -> None:
    """Decides the types, the features and the ids, and what the job is to check in all rows."""
    config, first_rows, options = resolved.config, sampler.first_rows, reader.options
    implied = reader.implied(list(first_rows.cells))
    first_rows = first_rows.without_held_out(config)
    sample = first_rows
    if _open_columns(config, first_rows) and not sampler.first_rows.is_whole:
        sample = sampler.spread().without_held_out(config)
    sample, guesses = _guessed(sample, first_rows, config, reader, evidence)
    expressions.check_names(config, sample.cells)
    choices.type_columns(resolved, guesses, sample, reader)
    choices.number_two_classes(resolved, guesses)
    spellings = {name: column.under(options) for name, column in resolved.config.columns.items()}
    known_ids = {
        name: id_evidence
        for _, unexpected in evidence
        for name, id_evidence in unexpected.ids.items()
    }
    not_ids = {*implied, *config.tokenized_texts}
    open_columns = {name: spelling for name, spelling in spellings.items() if name not in not_ids}
    verdicts = ids.verdicts(sample.cells, open_columns, known_ids, is_whole=first_rows.is_whole)
    id_columns = {name for name, is_id in verdicts.items() if is_id}
    if config.infers_features:
        choices.choose_features(resolved, sample, id_columns, reader)
    has_all_rows = first_rows.is_whole and is_only_train
    if not (has_all_rows or first_rows.cells.keys() <= implied.keys()):
        resolved.expected = _expectations(config, resolved.config.columns, sample)
        if checks_all:
            spare = _expected(config, resolved.config.columns, sample, sample.cells)
            resolved.expected = replace(resolved.expected, spare=spare)
        if checks_all or config.infers_features or config.places_by_example:
            id_candidates = {name: (spellings[name], is_id) for name, is_id in verdicts.items()}
            resolved.expected = replace(resolved.expected, ids=id_candidates)
        counted = _counted(guesses, resolved.expected.with_spare.columns)
        resolved.expected = replace(resolved.expected, counted=counted)
    row_numbers = ids.row_numbers(spellings, has_header=bool(options.header))
    ignored = {*id_columns, *row_numbers, *sample.incidental, *reader.notes}
    resolved.config = choices.with_ignored(resolved.config, ignored).with_defaults()


def _with_own_label(config: Config, reader: Reader, file_columns: Sequence[str]) -> Config:
    """Gives the config the format's label, unless it has one. A format's sequences stay ordered."""
    if (
        reader.label
        and not config.label
        and (reader.label in file_columns or not reader.has_sequences)
    ):
        config = config.changed(label=Label(column=reader.label))
    if not (reader.has_sequences and config.label):
        return config
    labels = tuple(
        label if "ordered" in label.model_fields_set else label.changed(ordered=True)
        for label in config.labels
    )
    return config.changed(label=labels if config.targets.is_list else labels[0])


def _with_carried(config: Config, reader: Reader, file_columns: Sequence[str]) -> Config:
    """Adds each carried column that a base output lacks, to be read as the file has it."""
    if config.scores and reader.origin and not config.carry:
        config = config.changed(carry=(reader.origin,))
    spellings = dict.fromkeys(file_columns, Column() if reader.typed else Column(type="string"))
    spellings[reader.origin or ""] = Column(type="string", optional=True)
    added = set(config.carry or ()).intersection(spellings).difference(config.columns)
    return config.changed(
        columns=config.columns | {name: spellings[name] for name in sorted(added)}
    )


def _with_case_variants(config: Config, first_rows: Sample) -> Config:
    """Adds to `columns` each file column that an expression names in another letter case."""
    known = {*config.columns, *config.added_columns, *first_rows.cells}
    unknown = set(config.columns_for(Role.EXPRESSION)) - known
    meant = filter(None, (resolve_name(name, first_rows.cells) for name in sorted(unknown)))
    return config.changed(columns=dict.fromkeys(meant, Column()) | config.columns)


def _guessed(
    sample: Sample,
    first_rows: Sample,
    config: Config,
    reader: Reader,
    evidence: Sequence[Evidence],
) -> tuple[Sample, dict[str, Guess]]:
    """Returns the sample, extended by unexpected cells, and a guess for each of its columns.

    The unexpected cells come from the first rows and from the evidence.
    """

    first_guesses = functools.cache(lambda: columns.guess_all(first_rows, config, reader))

    def guess_all(sample: Sample) -> dict[str, Guess]:
        guesses = columns.guess_all(sample, config, reader)
        for name in first_rows.cells:
            if guesses[name].has(*_AMBIGUITIES):
                first_guess = first_guesses()[name]
                if first_guess.column.type != "string" and not first_guess.has(*_AMBIGUITIES):
                    guesses[name] = first_guess
        return guesses

    guesses = first_guesses() if sample is first_rows else guess_all(sample)
    if sample is not first_rows:
        readable = {
            name: guess.column for name, guess in guesses.items() if not guess.is_unreadable
        }
        expected = _expectations(config, readable, sample)
        if unexpected := UnexpectedCells.among_first(first_rows, expected):
            evidence = [(expected, unexpected), *evidence]
    for expected, unexpected in evidence:
        sample = unexpected.added_to(sample, expected)
    return sample, guess_all(sample) if evidence else guesses


def _counted(guesses: Mapping[str, Guess], names: Iterable[str]) -> dict[str, categories.Verdict]:
    """Returns the verdict on each column whose counts in all rows could overturn its guess."""
    counts = {name: guesses[name].counts for name in names}
    return {
        name: categories.verdict(counted)
        for name, counted in counts.items()
        if counted is not None and len(counted) <= categories.MAX_VALUES
    }


def _open_columns(config: Config, sample: Sample) -> list[str]:
    """Returns the columns whose cells decide something that matters to the output."""
    if config.infers_features:
        return list(sample.cells)
    used = dict.fromkeys([*config.columns_for(Role.USED | Role.SPLIT_KEY)])
    needed = sample.cells if config.needs_all_columns or config.places_by_example else used
    added = set(config.added_columns)
    in_files = [name for name in needed if name not in added]
    return [name for name in in_files if columns.is_open(config.columns.get(name, Column()))]


def _expectations(given: Config, typed: Mapping[str, Column], sample: Sample) -> Expectations:
    expected = _expected(given, typed, sample, _open_columns(given, sample))
    reads_all = (
        given.needs_all_columns or given.places_by_example or pretrained.awaits_columns(given)
    )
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
