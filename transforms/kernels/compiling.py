"""The decorators that compile a loop."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache

from transforms.lazy import import_in_turn

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Cache(FunctionCache):
    """Loads machine code without first importing all that Numba can compile, as its own cache does.

    That takes longer than loading all kernels. The requirements pin Numba's minor version for this.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        compiled = self._load_overload(signature, context)
        if compiled is None:  # Compiling imports SciPy, as TensorFlow may do in another thread.
            import_in_turn("numba.np.arraymath")
        return compiled


def kernel(function: _Function) -> _Function:
    """Compiles a function at its first call with new types. It runs without the GIL.

    It cannot allocate, and so counts no references. The machine code is cached beside the source,
    or if that is read-only in the user's cache folder.
    """
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, _nrt=False)(function)
    with contextlib.suppress(RuntimeError):  # If no folder can be written, each process compiles.
        compiled._cache = _Cache(function)
    return compiled


def helper(function: _Function) -> _Function:
    """Compiles a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, _nrt=False)(
        function
    )
