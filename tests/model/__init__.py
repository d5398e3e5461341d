"""Random tables and configs, and what the promises say of them, in plain Python.

`plain` has one table in many forms of file. `events` has a table with side tables, derived columns,
histories and windows. `expected` computes its values, and `checks` compares outputs with those.
"""

import pytest

from tests.model.events import Events
from tests.model.plain import Case

__all__ = ["Case", "Events"]

pytest.register_assert_rewrite("tests.model.checks")
