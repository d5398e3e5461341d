"""The table of operators and functions. A new one is one entry in the module of its kind."""

from transforms.sql.functions import casts, lists, logic, maths, patterns, strings, times
from transforms.sql.overloads import Functions

_KINDS = [logic, maths, strings, patterns, times, lists, casts]

FUNCTIONS: Functions = {
    name: [overload for kind in _KINDS for overload in kind.FUNCTIONS.get(name, [])]
    for module in _KINDS
    for name in module.FUNCTIONS
}
