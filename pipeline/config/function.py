"""The key `preprocessing_fn`: a function in a file or, from Python, a callable."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

import cloudpickle
import pydantic

NO_FILE = "<callable>"
"""Takes the place of the file's name when a callable is written into `config.yaml`."""


@dataclass(frozen=True)
class PickledCallable:
    """A callable, in a form that reaches any worker.

    Attributes:
        file: The file that defines the callable, for messages.
    """

    name: str
    file: str
    pickled: bytes

    def __str__(self) -> str:
        return f"{NO_FILE}:{self.name}"


def _parse(value: Any) -> str | PickledCallable:
    if isinstance(value, PickledCallable):
        return value
    if callable(value):
        try:
            pickled = cloudpickle.dumps(value)
        except Exception as error:
            raise ValueError(f"it cannot be sent to the workers: {error}") from None
        name = re.sub(r"\W", "", getattr(value, "__name__", type(value).__name__))
        file = value.__code__.co_filename if hasattr(value, "__code__") else name
        return PickledCallable(name, file, pickled)
    if not (isinstance(value, str) and re.fullmatch(r".+:\w+", value)):
        raise ValueError("expected a file and a function, as in features.py:preprocessing_fn")
    return value


Function = Annotated[
    str | PickledCallable, pydantic.PlainValidator(_parse), pydantic.PlainSerializer(str, str)
]
