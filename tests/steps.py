"""Calls the stages' plain functions in turn, with lists where the job has PCollections."""

import collections
import functools
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from apache_beam.options.pipeline_options import PipelineOptions

from pipeline.checks import stage as checks
from pipeline.checks.survey import Survey
from pipeline.errors import DataError
from pipeline.fit import analyze
from pipeline.fit.reuse import reuse
from pipeline.fit.trace import trace
from pipeline.formats import readers
from pipeline.launch import Launch
from pipeline.prepare import duplicates, earlier_rows, gather, history, timelines
from pipeline.prepare.chunk import Chunk
from pipeline.prepare.joining import shuffled, side_rows
from pipeline.prepare.joining import stage as joining
from pipeline.prepare.reading import contradictions, parse, read, rejects
from pipeline.prepare.reading import files as file_columns
from pipeline.prepare.row_counts import RowCounts
from pipeline.prepare.shuffling import pieces, shuffle
from pipeline.prepare.splitting import (
    boundaries,
    overlap,
    split,
    split_counts,
    split_within_keys,
    units,
)
from pipeline.prepare.stage import prepared
from pipeline.runtime import exchange
from pipeline.runtime.runners import Runner
from pipeline.write import shards
from pipeline.write.commit import commit
from pipeline.write.profile import profile
from pipeline.write.serving import stage_serving
from tests.harness import Output, configured
from transforms import graph, tensors
from transforms.stored import described

# It is made without flags, so that it leaves the storage's options as a test has set them.
RUNNER = Runner(PipelineOptions([]), "DirectRunner")


def flat_map(function, values, *args):
    return [output for value in values for output in function(value, *args)]


def for_each_key(pairs, function, *args):
    groups = collections.defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return flat_map(function, groups.values(), *args)


def of_type(values, kind):
    return [value for value in values if isinstance(value, kind)]


class Steps:
    """Runs as many stages as a test asks the results of."""

    def __init__(self, folder, files=None, *, sizes=exchange.Sizes(), widen=True, **config):
        self.path = Path(tempfile.mkdtemp(prefix="output", dir=folder))
        settings = configured(folder, files, config)
        self.launch = Launch.of(settings, str(self.path), RUNNER, overwrite=False, sizes=sizes)
        self.explanations = []
        while True:
            self.context, self.plan = self.launch.context, self.launch.context.plan
            try:
                self.prepared = self._prepare(self.joined(self.cells(self.launch.resolved.sources)))
                self.checked = self._checked()
                self.plan = self.plan.with_precision(self.checked.precision)
                return
            except DataError:
                if not (found := contradictions.found_by(self.context)) or not widen:
                    raise
            self.explanations.append(found.explanation)
            assert len(self.explanations) < 4
            self.launch = self.launch.widened(found)

    @property
    def counts(self):
        return dict(self.prepared.split_counts.records)

    def raw(self, split="train"):
        """Returns a split's raw records, in the order in which they would be written."""
        tables = [bucket.read().values for bucket in self.prepared.to_write[split]]
        return pa.concat_tables(tables)

    @functools.cached_property
    def state(self):
        context = self.context
        state = analyze.begin(self.prepared, context, self.checked, self.launch.resolved.tokenizers)
        for phase in range(self.plan.dag.phases):
            tasks = analyze.train_buckets(self.prepared, self.plan.train)
            states = [analyze.summarise(task, context, phase, state) for task in tasks]
            merged = self._exchanged(states, analyze.merge_buckets, context)
            fits = self._exchanged(merged, analyze.fit, context, state)
            state = analyze.advance(fits, context, state)
        return state

    @functools.cached_property
    def _values(self):
        assets = Path(tempfile.mkdtemp(dir=self.path.parent))
        return self.state.values_of(self.plan.dag.nodes, assets)

    def entry(self, name):
        return described(self.plan.dag.features[name], self._values)[name]

    def fitted(self, name):
        return self.entry(name).fitted

    @property
    def warnings(self):
        return "\n".join(text for fit in self.state.fits.values() for text in fit.warnings)

    def stored(self, split="train"):
        """Runs the ops eagerly on a split's rows."""
        table, dag = self.raw(split), self.plan.dag
        raw = graph.raw_tensors(table, self.plan.inputs)
        if split != self.plan.train:
            raw.pop(graph.FOLD_DRAWS, None)
        features = graph.preprocess(raw, dag.in_order, self._values)
        return {name: _as_numpy(values) for name, values in features.items()}

    def output(self):
        """Traces the graph, and writes and publishes everything."""
        context, is_reused = self.context, self.plan.config.transform_from
        fitted = reuse(self.checked, context) if is_reused else trace(self.state, context)
        tasks = shards.list_tasks(self.prepared, context)
        stretches = [shards.encode(task, context, fitted, {}) for task in tasks]
        written = for_each_key(stretches, shards.join, context)
        serving = stage_serving(fitted, context, self.prepared)
        samples = profile(fitted, context, self.prepared)
        commit(
            written,
            context,
            self.prepared,
            self.checked,
            fitted,
            serving,
            samples,
            self.launch.resolved.input_files,
        )
        return Output(self.path)

    def _exchanged(self, tables, function, *args):
        pieces = flat_map(exchange.cut, tables, self.context.scratch, None)
        return for_each_key(pieces[::-1], function, *args)

    def _replied(self, elements, replies, settle, *args):
        pairs = flat_map(exchange.cut, replies, self.context.scratch, None)
        pairs += [(element.number, element) for element in elements]
        return for_each_key(pairs, settle, self.context, *args)

    def joined(self, cells):
        context, self._lookups = self.context, []
        for number, sources in enumerate(self.launch.resolved.side_sources):
            table, args = self.plan.side_tables[number], (context, number)
            reader = readers.reader_for(table.join, table.spellings)
            rows = [side_rows.parse(one, table) for one in self._read(sources, reader)]
            if joining.is_side_input(*args, sources):
                whole = joining.whole_table([joining.store(one, context) for one in rows], *args)
                cells = flat_map(joining.join_side_input, cells, *args, whole, {})
                self._lookups += [whole] * (table.join.serving == "lookup")
                continue
            waiting = [shuffled.set_aside(one, context) for one in cells]
            sent = [shuffled.ask(one, *args) for one in waiting]
            sent += [shuffled.offer(one, *args) for one in rows]
            replies = self._exchanged(sent, shuffled.answer, *args)
            cells = self._replied(waiting, replies, shuffled.settle, number)
        return cells

    def _read(self, sources, reader):
        size = self.context.sizes.block_bytes
        tasks = read.ranges(read.packed(sources, self.context), reader, size)
        scans = [read.scan(task, reader) for task in tasks]
        blocks = for_each_key(scans, read.blocks, reader, size, self.context.scratch)
        return flat_map(read.read, blocks, reader, size, 0)

    def cells(self, sources):
        options, size = self.plan.config.input, self.context.sizes.block_bytes
        reader = self.launch.reader
        if options.limit:
            return list(read.first_cells(sources, reader, options.limit, size))
        cells = self._read(sources, reader)
        if columns := file_columns.file_columns(self.plan):
            pieces = flat_map(file_columns.pieces, cells)
            return flat_map(file_columns.load, pieces, columns, size, self.plan.unused_columns)
        return cells

    def _prepare(self, cells):
        context, config, row_counts = self.context, self.plan.config, []

        def chunks_in(outputs):
            row_counts.append(RowCounts.merge(of_type(outputs, RowCounts)))
            return of_type(outputs, Chunk)

        def gathered(chunks):
            total = sum(gather._size(chunk) for chunk in chunks)
            tables = [gather.scatter(chunk, context, total) for chunk in chunks]
            return chunks_in(self._exchanged(tables, gather.make_records, context))

        resolved = self.launch.resolved
        chunks = chunks_in(
            flat_map(parse.parse, cells, context, resolved.expected, resolved.tokenizers)
        )
        if self.launch.recheck:
            row_counts[0] = contradictions.check(row_counts[0], context, self.launch.recheck)
        parsed = rejects.check(row_counts[0], context)
        claims = [duplicates.claims(chunk, context, parsed) for chunk in chunks]
        answers = self._exchanged(claims, duplicates.answer, context)
        chunks = chunks_in(self._replied(chunks, answers, duplicates.settle))
        if self.plan.places_copies_apart:
            chunks = [duplicates.set_copies_apart(chunk, context) for chunk in chunks]
        if config.split.names and not config.split.divides_keys:
            chunks = self._with_splits(chunks, parsed)
        for number, timeline in enumerate(self.plan.timelines):
            step = history if timeline.histories else split_within_keys
            sent = [timelines.scatter(chunk, context, number, parsed) for chunk in chunks]
            replies = self._exchanged(sent, step.answer, context, number)
            chunks = self._replied(chunks, replies, step.settle)
        shared_keys = self._overlap(chunks, "unit", parsed)
        if earlier_rows.hashed_columns(self.plan):
            row_counts += [earlier_rows.stage_hashes(chunk, context) for chunk in chunks]
        chunks = gathered(chunks) if config.shape.gathers else chunks
        if self.plan.dag.in_pieces:
            chunks = [pieces.cut_into_pieces(chunk, context) for chunk in chunks]

        divided = config.split.names or [self.plan.train]
        counts = [split_counts.count_chunk(chunk, divided) for chunk in chunks]
        counts = split_counts.check(split_counts.SplitCounts.merge(counts))
        also_in_train = self._overlap(chunks, "content", parsed)
        tables = [shuffle.scatter(chunk, context, counts) for chunk in chunks]
        buckets = to_write = self._exchanged(tables, shuffle.sort, context, counts)
        if not config.output.shuffle:
            tables = [
                shuffle.by_origin(shuffle.with_origins(one, context), context, counts)
                for one in chunks
            ]
            to_write = self._exchanged(tables, shuffle.restore_order, context)
        return prepared(
            buckets,
            context,
            to_write,
            counts,
            also_in_train,
            shared_keys,
            *row_counts,
            *self._lookups,
        )

    def _overlap(self, chunks, column, parsed):
        if column not in self.plan.overlaps:
            return {}
        distinct = [overlap.distinct_rows(chunk, column, self.context, parsed) for chunk in chunks]
        in_train = self._exchanged(distinct, overlap.also_in_train, self.plan.train)
        return dict(sum(map(collections.Counter, in_train), collections.Counter()))

    def _checked(self):
        look = checks.first_look(self.prepared, self.context)
        buckets = checks.buckets_to_survey(self.prepared, self.context, look)
        surveyed = Survey.merge(checks.survey_bucket(one, self.context, look) for one in buckets)
        return checks.checked(self.prepared, self.context, look, surveyed)

    def _with_splits(self, chunks, parsed):
        method = self.plan.config.split
        if units.need_one_rank(self.plan):
            sent = [units.scatter(chunk, self.context, parsed) for chunk in chunks]
            replies = self._exchanged(sent, units.answer, self.context)
            chunks = self._replied(chunks, replies, units.settle)
        fixed = method.fixed_boundaries(self.plan.split_values)
        if fixed is None:
            ranks = boundaries.added(split.undivided_ranks(chunk, method) for chunk in chunks)
            names, shares = zip(*method.ranges, strict=True)
            shift = 64 - method.histogram_bits
            wanted = boundaries.targets(boundaries.binned(ranks, shift), shares)
            near = boundaries.candidates(ranks, shift, wanted)
            found = boundaries.boundaries(near, shift, wanted)
        else:
            names, starts = zip(*fixed, strict=True)
            found = boundaries.Boundaries.of_all_rows(starts[1:])
        return [split.assign(chunk, self.context, names, found) for chunk in chunks]


def _as_numpy(values):
    found = tensors.to_numpy(values)
    return found.rows() if isinstance(found, tensors.Lists) else np.asarray(found)
