"""One pass over train, which fits all analyzers of a phase.

Each bucket is summarised by itself. An analyzer's state that grows with the data is divided by
key range, and many workers merge and prune the ranges. One worker for each analyzer then joins the
ranges and fits the analyzer's ops.
"""

import itertools
import math
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import apache_beam as beam
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.checks.stage import CheckResult
from pipeline.fit import events
from pipeline.fit.state import FitState, as_data_errors, with_stored_assets
from pipeline.plan import kept_ids
from pipeline.plan.context import GraphContext
from pipeline.prepare.result import Bucket, Prepared
from pipeline.runtime import checked, storage
from pipeline.runtime.exchange import gathered, with_parts
from pipeline.runtime.scratch import Blob
from pipeline.runtime.storage import contents
from transforms.analysis import analyzing
from transforms.analysis.fits import Fits, fit_analyzer, fit_unsummarised
from transforms.columns import arrays
from transforms.features.preparing import Tokenizers
from transforms.fitting import FitInputs

_MIN_PARTS = 32
_BUCKETS_PER_KEY_RANGE = 16

STATES = pa.schema(
    {
        "analyzer": pa.int64(),
        "channel": pa.int64(),
        "key_range": pa.int64(),
        "bucket": pa.int64(),
        "state": pa.large_binary(),
    }
)


class Analyze(beam.PTransform):
    """Takes one `Prepared`, and returns the `FitState` with one more phase fitted."""

    def __init__(self, context: GraphContext, phase: int, state: beam.PCollection) -> None:
        super().__init__()
        self._context, self._phase, self._state = context, phase, state

    def expand(self, prepared: beam.PCollection) -> beam.PCollection:
        context, state = self._context, self._state
        return (
            prepared
            | checked.Start()
            | checked.FlatMap(train_buckets, context.plan.train)
            | checked.Spread()
            | checked.Map(summarise, context, self._phase, state)
            | context.exchange.ForEachPart(merge_buckets, context)
            | context.exchange.ForEachPart(fit, context, state)
            | checked.ToList()
            | checked.Apply(advance, context, state)
        )


def begin(
    prepared: Prepared, context: GraphContext, check_result: CheckResult, tokenizers: Tokenizers
) -> FitState:
    """Returns the state before the first phase."""
    counts, plan = prepared.split_counts, context.plan
    files = contents.states_of(plan.dag.files)
    texts = {path: storage.read(path) for path in plan.dag.files}
    earlier = context.graph_source.earlier
    kept = kept_ids.of(plan, earlier) if earlier else {}
    classes, up_to_train = {}, {}
    for name in (label.name for label in plan.labels):
        kept_classes = kept[name, 0].values.get("classes", ()) if (name, 0) in kept else ()
        in_order = [*filter(None, kept_classes), *counts.class_order(name, plan.train)]
        classes[name], in_train = (
            list(dict.fromkeys(in_order)),
            counts.class_counts(name, plan.train),
        )
        ends = (id_ + 1 for id_, class_ in enumerate(classes[name]) if class_ in in_train)
        up_to_train[name] = max(ends, default=0)
    inputs = FitInputs(counts.rows[plan.train], classes, texts, tokenizers, up_to_train, kept)
    return advance([], context, FitState(inputs, {}, files, check_result.precision))


def advance(new_fits: Sequence[Fits], context: GraphContext, state: FitState) -> FitState:
    """Returns the state with new fits added, and with the later ops that need no summary fitted."""
    fits = {
        node_id: op_fit for group in [state.fits, *new_fits] for node_id, op_fit in group.items()
    }
    with as_data_errors():
        added = fit_unsummarised(context.plan.dag, state.inputs, fits)
    return replace(state, fits=fits | with_stored_assets(added, context.scratch))


def train_buckets(prepared: Prepared, train: str) -> list[tuple[Bucket, int]]:
    """Returns each of train's buckets, paired with the total number of buckets."""
    buckets = prepared.shuffled[train]
    return [(bucket, buckets[-1].index + 1) for bucket in buckets]


def summarise(
    task: tuple[Bucket, int], context: GraphContext, phase: int, state: FitState
) -> pa.Table:
    """Summarises one bucket for each analyzer of a phase, and returns a table of `STATES`."""
    (bucket, bucket_count), dag = task, context.plan.with_precision(state.precision).dag
    table = context.plan.shape.each_row_once(bucket.read())
    analyzers = {
        number: analyzer for number, analyzer in enumerate(dag.analyzers) if analyzer.phase == phase
    }
    train = analyzing.TrainBucket(table, bucket.index, bucket_count)
    train = train.for_analyzers(analyzers.values(), dag)
    prerequisites = [
        node for analyzer in analyzers.values() for node in dag.prerequisites(analyzer.fits[0])
    ]
    key_ranges, rows = math.ceil(bucket_count / _BUCKETS_PER_KEY_RANGE), []
    with tempfile.TemporaryDirectory() as assets:
        fitted = state.values_of(prerequisites, Path(assets))
        for number, analyzer in analyzers.items():
            counted = events.each_once(train, analyzer, context.plan)
            for channel, full_state in enumerate(
                analyzing.summarise(analyzer, counted, dag, fitted)
            ):
                by_range = analyzer.summary.partition(full_state, key_ranges)
                for key_range, part in by_range.items():
                    rows.append((number, channel, key_range, bucket.index, pickle.dumps(part)))
    states = _table(rows)
    parts = states["analyzer"].to_numpy() + states["key_range"].to_numpy()
    return with_parts(states, parts % max(key_ranges, _MIN_PARTS))


def merge_buckets(blobs: Iterable[Blob], context: GraphContext) -> Iterator[pa.Table]:
    """Merges each range of keys over all buckets, and sends it on to its analyzer."""
    rows = []
    for key, states in _grouped(blobs, ["analyzer", "channel", "key_range"], then_by="bucket"):
        summary = context.plan.dag.analyzers[key[0]].summary
        rows.append((*key, 0, pickle.dumps(summary.prune(summary.merge(states)))))
    merged = _table(rows)
    yield with_parts(merged, merged["analyzer"].to_numpy() % _MIN_PARTS)


def fit(blobs: Iterable[Blob], context: GraphContext, state: FitState) -> Iterator[Fits]:
    """Fits the ops of each analyzer in one part."""
    dag = context.plan.dag
    by_channel = _grouped(blobs, ["analyzer", "channel"], then_by="key_range")
    for number, channels in itertools.groupby(by_channel, lambda group: group[0][0]):
        analyzer = dag.analyzers[number]
        merge = analyzer.summary.merge
        states = [parts[0] if len(parts) == 1 else merge(parts) for _, parts in channels]
        with as_data_errors():
            fits = fit_analyzer(analyzer, states, dag, state.inputs, state.fits)
        yield with_stored_assets(fits, context.scratch)


def _table(rows: Sequence[tuple[Any, ...]]) -> pa.Table:
    return pa.table([list(column) for column in zip(*rows, strict=True)], STATES)


def _grouped(
    blobs: Iterable[Blob], by: list[str], then_by: str
) -> Iterator[tuple[tuple[int, ...], list[Any]]]:
    """Groups the states by the columns `by`. Yields each key and its states, in `then_by` order."""
    table = gathered(blobs)
    order = pc.sort_indices(table, [(name, "ascending") for name in [*by, then_by]]).to_numpy()
    keys = [table[name].to_numpy()[order] for name in by]
    for start, stop in itertools.pairwise(arrays.runs(*keys)):
        states = [pickle.loads(table["state"][row].as_buffer()) for row in order[start:stop]]
        yield tuple(int(key[start]) for key in keys), states
