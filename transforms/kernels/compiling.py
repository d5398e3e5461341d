"""The decorators that compile a loop."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core.registry import cpu_target

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Otherwise the first call would import half of SciPy, while another thread may be importing it too.
cpu_target.target_context.refresh()


def kernel(function: _Function) -> _Function:
    """Compiles a function at its first call with new types. It runs without the GIL.

    It cannot allocate, and so counts no references. The machine code is cached beside the source,
    or if that is read-only in the user's cache folder.
    """
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, _nrt=False)(function)
    with contextlib.suppress(RuntimeError):  # If no folder can be written, each process compiles.
        compiled.enable_caching()
    return compiled


def helper(function: _Function) -> _Function:
    """Compiles a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, _nrt=False)(
        function
    )
