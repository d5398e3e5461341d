"""Gives each row its split: the one whose range of ranks holds the row's."""

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline import arrays
from pipeline.plan import Plan
from pipeline.stages import hashing
from pipeline.stages.chunk import Chunk, with_column
from pipeline.stages.context import Context
from pipeline.stages.cuts import PAST_ALL, RANKS, Cuts, FindCuts
from pipeline.stages.parse import time_ranks


class AssignSplits(beam.PTransform):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context

    def expand(self, chunks: beam.PCollection) -> beam.PCollection:
        context, split = self._context, self._context.plan.config.split
        if split.cuts:
            names, cuts = dated_cuts(context.plan)
        elif not (names := list(split.shares)):
            return chunks
        elif split.method == "hash":
            cuts = hash_cuts(list(split.shares.values()))
        else:
            # Times crowd into a few of float64's exponents, so their bins must be finer.
            find = FindCuts(list(split.shares.values()), 32 if split.method == "time" else 10)
            cuts = beam.pvalue.AsSingleton(chunks | beam.Map(open_ranks, context.plan) | find)
        return chunks | beam.Map(assign, context, names, cuts)


def hash_cuts(shares: list[float]) -> Cuts:
    bounds = np.cumsum(shares)[:-1] / sum(shares)
    return {"": [min(int(bound * 2**64), PAST_ALL) for bound in bounds.tolist()]}


def dated_cuts(plan: Plan) -> tuple[list[str], Cuts]:
    split = plan.config.split
    assert split.column and split.cuts
    ranks = time_ranks(plan.values(split.column, split.cuts.values())).tolist()
    starts = sorted(zip(ranks, split.cuts, strict=True))
    return [split.train, *(name for _, name in starts)], {"": [rank for rank, _ in starts]}


def open_ranks(chunk: Chunk, plan: Plan) -> pa.Table:
    ledger = chunk.ledger.table()
    return _ranks(ledger.filter(_open(ledger, plan)), plan)


def assign(chunk: Chunk, context: Context, names: list[str], cuts: Cuts) -> Chunk:
    ledger = chunk.ledger.table()
    ranks = _ranks(ledger, context.plan)
    strata = arrays.flat(ranks["stratum"]).dictionary_encode()
    none = [PAST_ALL] * (len(names) - 1)
    bounds = np.array([cuts.get(one, none) for one in strata.dictionary.to_pylist()], np.uint64)
    passed = ranks["rank"].to_numpy()[:, None] >= bounds[strata.indices.to_numpy()]
    chosen = pa.array(names).take(passed.sum(axis=1))
    splits = pc.if_else(_open(ledger, context.plan), chosen, arrays.flat(ledger["split"]))
    return chunk.with_ledger(with_column(ledger, "split", splits), context.spool)


def _open(ledger: pa.Table, plan: Plan) -> arrays.Mask:
    """Tells which rows are yet to be divided: all of them, or those of the train files."""
    return arrays.mask(pc.is_in(ledger["split"], pa.array(["", plan.train])))


def _ranks(ledger: pa.Table, plan: Plan) -> pa.Table:
    split, ranks = plan.config.split, ledger["rank"].to_numpy()
    if split.method != "time":
        copies = None if split.method == "hash" else ledger["copy"].to_numpy()
        ranks = hashing.draw(ranks, split.seed, hashing.SPLIT_SALT, copies)
    strata = ledger["stratum"] if split.method == "stratified" else pa.repeat("", len(ledger))
    return pa.table([strata, ranks, np.ones(len(ledger), np.int64)], RANKS)
