"""Runs the real job on lists, and only as far as a test asks for its results."""

import functools
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from pipeline.checks.stage import Check
from pipeline.errors import DataError
from pipeline.fit.stage import FitOps
from pipeline.launch.launcher import Launch
from pipeline.plan.infer.verify.schema_check import SchemaChange
from pipeline.prepare.stage import Prepare
from pipeline.runtime import exchange
from pipeline.runtime.beam_internals import OptionsWithKeptViews
from pipeline.runtime.runners import Runner
from tests.harness import Output, configured
from tests.list_runner import ListPipeline
from transforms.columns import tensors
from transforms.features.stored import described
from transforms.graph import evaluation

# It is made without flags, so that it leaves the storage's options as a test has set them.
RUNNER = Runner(OptionsWithKeptViews([]), "DirectRunner")


class Steps:
    """Prepares and checks the rows at once. Fitting and writing wait until they are asked for."""

    def __init__(self, folder, files=None, *, sizes=exchange.Sizes(), widen=True, **config):
        self.path = Path(tempfile.mkdtemp(prefix="output", dir=folder))
        settings = configured(folder, files, config)
        self.launch = Launch.of(settings, str(self.path), RUNNER, overwrite=False, sizes=sizes)
        self.explanations = []
        while True:
            self.context, self.job = self.launch.context, ListPipeline(RUNNER.options)
            self._manifest = self.job | self.launch.job
            try:
                self.prepared, self.checked = self.result_of(Prepare), self.result_of(Check)
                self.plan = self.context.plan.with_precision(self.checked.precision)
                return
            except DataError:
                if not (change := SchemaChange.left_in(self.context.scratch)) or not widen:
                    raise
            self.explanations.append(change.explanation)
            assert len(self.explanations) < 4
            self.launch = self.launch.widened(change)

    def result_of(self, stage):
        [result] = self.job.outputs[stage].values
        return result

    @property
    def state(self):
        return self.result_of(FitOps)

    @property
    def counts(self):
        return dict(self.prepared.split_counts.records)

    def raw(self, split="train"):
        """Returns a split's raw records, in the order in which they would be written."""
        tables = [bucket.read().values for bucket in self.prepared.to_write[split]]
        return pa.concat_tables(tables)

    @functools.cached_property
    def _values(self):
        assets = Path(tempfile.mkdtemp(dir=self.path.parent))
        return self.state.values_of(self.plan.dag.nodes, assets)

    def entry(self, name):
        return described(self.plan.dag.features[name], self._values)[name]

    def fitted(self, name):
        return self.entry(name).fitted

    @property
    def codes(self):
        """The codes of what the checks and the ops' fitting have noticed."""
        of_ops = [code for fit in self.state.fits.values() for code, _ in fit.findings]
        return [*(finding.code for finding in self.checked.findings), *of_ops]

    def stored(self, split="train"):
        """Runs the ops eagerly on a split's rows."""
        table, dag = self.raw(split), self.plan.dag
        raw = evaluation.raw_tensors(table, self.plan.inputs)
        if split != self.plan.train:
            raw.pop(evaluation.FOLD_DRAWS, None)
        features = evaluation.preprocess(raw, dag.in_order, self._values)
        return {name: _as_numpy(values) for name, values in features.items()}

    def output(self):
        """Traces the graph, and writes and publishes everything."""
        assert self._manifest.values
        return Output(self.path)


def values_in(elements):
    """Returns the plain values of a checked PCollection."""
    return [value for _, held in elements.values for value in held]


def _as_numpy(values):
    found = tensors.to_numpy(values)
    return found.rows() if isinstance(found, tensors.Lists) else np.asarray(found)
