"""Beam's steps, wrapped so that a runner cannot lose or repeat an element unnoticed.

Every element carries a checksum, and the checksums of a PCollection add up to `_WHOLE`. A step
divides its input's checksum at random among its outputs. A step with no output passes the checksum
on in an empty element. Wherever a PCollection is reduced to one value, the sum is checked.

    files | Start() | FlatMap(blocks) | Spread() | Map(count) | Combine(sum)

A plain value has no checksum. `Start` takes a PCollection of one plain value, `Combine` and
`ToList` return such a PCollection, and `Apply` does both. A step's function sees only plain values.
A further argument that is a PCollection is a side input, whose only value the function gets.
"""

import functools
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam

from pipeline.errors import DataError
from pipeline.runtime.call import AllOf, CallFunction
from pipeline.runtime.code_version import worker_check
from pipeline.runtime.runners import Runner

_PRIME, _WHOLE = 2**61 - 1, 1
_NO_KEY = -1

_Element = tuple[int, Any]
"""A checksum, and a tuple of one value or of none."""

Step = Callable[..., Iterable[Any]]


class Impulse(beam.PTransform):
    """As `beam.Impulse`, once a worker has shown that it runs the launcher's code."""

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        impulse = begin | beam.Impulse()
        if Runner.of(begin.pipeline).is_local:
            return impulse
        # The shuffle ends the stage. A worker loads all steps of a stage before it runs the first,
        # and a worker with different code might fail while loading.
        return impulse | "Check the code" >> beam.FlatMap(worker_check()) | beam.Reshuffle()


def Start() -> beam.PTransform:
    """Gives the only value of a PCollection the whole checksum."""
    return "Start" >> CallFunction(lambda value: [(_WHOLE, (value,))])


def Apply(function: Callable[..., Any], *args: Any) -> beam.PTransform:
    """As `beam.Map`, on one plain value. Beam fails if a side input loses or repeats it."""
    return function.__name__ >> CallFunction(lambda *values: [function(*values)], *args)


def FlatMap(function: Step, *args: Any) -> beam.PTransform:
    """As `beam.FlatMap`."""
    return function.__name__ >> CallFunction(functools.partial(_flat_map, function), *args)


def Map(function: Callable[..., Any], *args: Any, in_background: bool = False) -> beam.PTransform:
    """As `beam.Map`. See `CallFunction` for `in_background`."""
    step = functools.partial(_flat_map, lambda *values: [function(*values)])
    return function.__name__ >> CallFunction(step, *args, in_background=in_background)


def OfType(kind: type) -> beam.PTransform:
    """Keeps the values of one class, after a step that yields values of several classes."""
    step = functools.partial(_flat_map, lambda value: [value] if isinstance(value, kind) else [])
    return f"Take {kind.__name__}" >> CallFunction(step)


def Spread() -> beam.PTransform:
    """Spreads the elements over the workers. Otherwise each worker keeps the elements it made."""
    return "Spread" >> _Spread()


def Values() -> beam.PTransform:
    """Returns the plain values, for steps that are not ours. The caller must count them."""
    return "Values" >> CallFunction(lambda element: element[1])


def ForEachKey(function: Step, *args: Any) -> beam.PTransform:
    """Groups (key, value) pairs, and calls `function(values, *args)` once for each key.

    The function must read all the values. The keys are whole numbers from 0 up.
    """
    return function.__name__ >> _ForEachKey(function, args)


def Combine(merge: Callable[[list[Any]], Any]) -> beam.PTransform:
    """Merges all values into one. `merge` must take its own results too, and an empty list."""
    return merge.__qualname__ >> _Combine(merge)


def ToList() -> beam.PTransform:
    """Collects all values, in no order."""
    return "To list" >> _ToList()


class Flatten(beam.PTransform):
    """Joins several PCollections, each of which then has an equal part of the checksum."""

    @beam.typehints.no_annotations
    def expand(self, parts: Sequence[beam.PCollection]) -> beam.PCollection:
        factor = pow(len(parts), -1, _PRIME)
        scale = CallFunction(lambda element: [(element[0] * factor % _PRIME, element[1])])
        return parts | beam.Flatten() | "Scale" >> scale


class Constant(beam.PTransform):
    """Gives a PCollection of one plain value."""

    def __init__(self, value: Any) -> None:
        super().__init__()
        self._value = value

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        value = self._value
        # The value is in this closure, which Beam compresses. `Create` would store it three times.
        return begin | Impulse() | "Value" >> CallFunction(lambda _: [value])


def side_input(pipeline: beam.Pipeline, label: str, value: Any) -> Any:
    """Returns a value as an argument that the job's graph holds once, however many steps use it."""
    return pipeline | label >> Constant(value) if value else value


def lost(what: str) -> DataError:
    """Returns the error for data that the runner did not deliver exactly once."""
    return DataError(
        f"The runner lost or repeated {what}, so nothing was published. Run again, and report"
        " this as a bug if it recurs."
    )


def _key_by(function: Callable[[_Element], tuple[int, _Element]]) -> beam.PTransform:
    return "Key" >> CallFunction(lambda element: [function(element)], gives=tuple[int, Any])


class _Spread(beam.PTransform):
    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        groups = elements | _key_by(lambda element: (element[0], element)) | beam.GroupByKey()
        return groups | "Ungroup" >> CallFunction(lambda group: group[1])


class _ForEachKey(beam.PTransform):
    def __init__(self, function: Step, args: Sequence[Any]) -> None:
        super().__init__()
        self._function, self._args = function, args

    def expand(self, pairs: beam.PCollection) -> beam.PCollection:
        step = CallFunction(functools.partial(_for_group, self._function), *self._args)
        return pairs | _key_by(_keyed) | beam.GroupByKey() | "Call" >> step


class _Combine(beam.PTransform):
    def __init__(self, merge: Callable[[list[Any]], Any]) -> None:
        super().__init__()
        self._merge = merge

    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        keyed = elements | _key_by(lambda element: (0, element))
        merged = AllOf(keyed | beam.CombinePerKey(_merged, self._merge))
        check = CallFunction(lambda _, pairs: _checked([element for _, element in pairs]), merged)
        return elements.pipeline | beam.Impulse() | "Check" >> check


class _ToList(beam.PTransform):
    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        check = CallFunction(lambda _, collected: [_checked(list(collected))], AllOf(elements))
        return elements.pipeline | beam.Impulse() | "Check" >> check


def _flat_map(function: Step, element: _Element, *args: Any) -> Iterator[_Element]:
    checksum, payload = element
    return _divided(lambda: checksum, function(*payload, *args) if payload else ())


def _keyed(element: _Element) -> tuple[int, _Element]:
    checksum, payload = element
    if not payload:
        return _NO_KEY, element
    key, value = payload[0]
    return key, (checksum, (value,))


def _for_group(
    function: Step, group: tuple[int, Iterable[_Element]], *args: Any
) -> Iterator[_Element]:
    key, elements = group
    total = 0

    def values() -> Iterator[Any]:
        nonlocal total
        for checksum, payload in elements:
            total += checksum
            yield from payload

    outputs = list(values()) if key == _NO_KEY else function(values(), *args)
    return _divided(lambda: total, outputs)


def _divided(checksum: Callable[[], int], outputs: Iterable[Any]) -> Iterator[_Element]:
    """Gives each output a random share of the checksum. The last output gets the remainder."""
    handed_out = 0
    last: tuple[Any, ...] = ()
    for output in outputs:
        if last:
            share = secrets.randbelow(_PRIME)
            handed_out += share
            yield share, last
        last = (output,)
    yield (checksum() - handed_out) % _PRIME, last


@beam.typehints.no_annotations
def _merged(elements: Iterable[_Element], merge: Callable[[list[Any]], Any]) -> _Element:
    elements = list(elements)
    total = sum(checksum for checksum, _ in elements) % _PRIME
    return total, (merge([value for _, payload in elements for value in payload]),)


def _checked(elements: Sequence[_Element]) -> list[Any]:
    if sum(checksum for checksum, _ in elements) % _PRIME != _WHOLE:
        raise lost("some of the job's data")
    return [value for _, payload in elements for value in payload]
