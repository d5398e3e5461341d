"""Dates and times."""

import math
from datetime import UTC, datetime
from typing import ClassVar

from transforms.column_types.base import Constant
from transforms.column_types.numbers import Int


class Timestamp(Int):
    """Whole seconds since 1970, in UTC."""

    name = "timestamp"
    parser = "time"
    default_op: ClassVar = {"op": "calendar", "cyclic": True}

    def constant(self, given: Constant) -> Constant:
        """Takes seconds, or ISO 8601. That is in UTC unless it names a zone."""
        if not isinstance(given, str):
            return given
        moment = datetime.fromisoformat(given)
        return math.floor(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
