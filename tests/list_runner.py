"""Runs the job's own transforms on lists, with no runner. Each is computed when asked for."""

import collections
import functools

import apache_beam as beam
import pytest
from apache_beam.transforms.ptransform import _NamedPTransform

from pipeline.fit.user_function import AnalyzeFunction
from pipeline.runtime.call import AllOf, CallFunction


class Lazy(beam.PCollection):
    def __init__(self, pipeline, compute):
        self.pipeline, self._compute = pipeline, compute

    @functools.cached_property
    def values(self):
        return list(self._compute())


class DirectRunner:
    """The job asks only for its runner's name."""


class ListPipeline:
    """Stands in for `beam.Pipeline`. `outputs` has the result of each class of transform."""

    runner = DirectRunner()

    def __init__(self, options):
        self.options, self.outputs = options, {}

    def __or__(self, transform):
        return self.apply(transform, beam.pvalue.PBegin(self))

    def of(self, values):
        return Lazy(self, lambda: values)

    def apply(self, transform, inputs, label=None):
        if isinstance(transform, _NamedPTransform):
            return self.apply(transform.transform, inputs)
        if primitive := _PRIMITIVES.get(type(transform)):
            return Lazy(self, lambda: primitive(transform, inputs))
        if isinstance(transform, AnalyzeFunction):
            return Lazy(self, lambda: pytest.fail("tf.Transform's analyzers need a real job."))
        self.outputs[type(transform)] = result = transform.expand(inputs)
        return result


def _called(call, elements):
    return flat_map(call.function, elements.values, *map(_argument, call.args))


def _argument(argument):
    if isinstance(argument, AllOf):
        return argument.elements.values
    if isinstance(argument, Lazy):
        [argument] = argument.values
    return argument


def _grouped(_, pairs):
    """A runner promises no order, so this one turns it round."""
    groups = collections.defaultdict(list)
    for key, value in reversed(pairs.values):
        groups[key].append(value)
    return groups.items()


def _combined(combine, pairs):
    groups = _grouped(None, pairs)
    return [(key, combine.fn.apply(values, *combine.args)) for key, values in groups]


_PRIMITIVES = {
    CallFunction: _called,
    beam.Impulse: lambda *_: [b""],
    beam.GroupByKey: _grouped,
    beam.CombinePerKey: _combined,
    beam.Flatten: lambda _, parts: [value for part in parts for value in part.values],
}


def flat_map(function, values, *args):
    return [result for value in values for result in function(value, *args)]


def for_each_key(pairs, function, *args):
    groups = collections.defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return flat_map(function, groups.values(), *args)
