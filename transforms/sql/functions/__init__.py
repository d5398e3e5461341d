"""The table of operators and functions. To add a function, add an entry to its kind's module."""

from transforms.sql.functions import casts, lists, logic, maths, patterns, strings, times
from transforms.sql.overloads import Functions

_KINDS = [logic, maths, strings, patterns, times, lists, casts]

FUNCTIONS: Functions = {
    name: [overload for kind in _KINDS for overload in kind.FUNCTIONS.get(name, [])]
    for module in _KINDS
    for name in module.FUNCTIONS
}
