"""A span of time in the config: a duration such as `30d`, or a number if the times are numbers."""

import re
from typing import Annotated

import numpy as np
import pydantic

from transforms.columns.dates import DAY, MICROSECONDS
from transforms.columns.steps import Step
from transforms.columns.zones import UTC
from transforms.lazy import tf

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_DURATION = re.compile(r"(\d{1,6}) ?([smhdw])")


def seconds_in(span: object) -> int | None:
    """Returns the seconds of a duration, or None for anything else."""
    match = _DURATION.fullmatch(span) if isinstance(span, str) else None
    return int(match[1]) * _SECONDS_IN[match[2]] if match else None


def ticks_in(span: float | str | None) -> float:
    """Returns a span in the units of parsed values, which for times are microseconds."""
    return (seconds_in(span) or 0) * MICROSECONDS if isinstance(span, str) else span or 0


def earlier(times: np.ndarray, span: float | str | None, zone: str | None) -> np.ndarray:
    """Returns parsed times less a span. A day or a week is one of the zone's calendar."""
    if not (isinstance(span, str) and span[-1] in "dw" and seconds_in(span)) or zone in (None, UTC):
        return times - times.dtype.type(ticks_in(span))
    return Step.of(span, zone).after(tf.constant(times), tf.constant(-1, tf.int64)).numpy()


def _checked(span: float | str) -> float | str:
    if isinstance(span, str) and seconds_in(span) is None:
        raise ValueError("must be a duration such as 90s, 15m, 12h, 30d or 2w")
    if not 0 <= ticks_in(span) < 2**61:
        raise ValueError("must be from 0 up to 2^61")
    return span


def _positive(span: float | str) -> float | str:
    if not ticks_in(span):
        raise ValueError("must be more than 0")
    return span


Span = Annotated[float | str, pydantic.AfterValidator(_checked)]
PositiveSpan = Annotated[Span, pydantic.AfterValidator(_positive)]
