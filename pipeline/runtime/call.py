"""The one way in which the job's steps call a function."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import apache_beam as beam

from pipeline.runtime.beam_internals import BackgroundDoFn, FunctionDoFn


@dataclass(frozen=True)
class AllOf:
    """An argument that stands for all elements of a PCollection."""

    elements: beam.PCollection


class CallFunction(beam.PTransform):
    """As `beam.FlatMap`. An argument that is a PCollection stands for its only element.

    The function and its arguments stay unchanged until the transform is expanded, so the tests can
    run the job's own wiring on lists.

    Args:
        gives: The type of the results, if the next step needs it for a coder.
        in_background: Whether the function runs in a thread of its own, while the worker goes on
            with the other steps of its bundle.
    """

    def __init__(
        self,
        function: Callable[..., Iterable[Any]],
        *args: Any,
        gives: Any = None,
        in_background: bool = False,
    ) -> None:
        super().__init__()
        self.function, self.args, self._gives = function, args, gives
        self._do_fn = BackgroundDoFn if in_background else FunctionDoFn

    @beam.typehints.no_annotations
    def expand(self, elements: beam.PCollection) -> beam.PCollection:
        step = beam.ParDo(self._do_fn(self.function), *map(_side_input, self.args))
        return elements | "ParDo" >> (step.with_output_types(self._gives) if self._gives else step)


def _side_input(argument: Any) -> Any:
    if isinstance(argument, AllOf):
        return beam.pvalue.AsIter(argument.elements)
    is_collection = isinstance(argument, beam.PCollection)
    return beam.pvalue.AsSingleton(argument) if is_collection else argument
