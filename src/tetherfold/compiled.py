"""How kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])

# All of fastmath but the flags that assume away NaN, which marks unresolved atoms.
_FLAGS = {"contract", "reassoc", "nsz", "arcp", "afn"}


def kernel(function: F) -> F:
    """Compile a function that Python calls, and keep the result on disk."""
    options = {"cache": True, "nogil": True}
    return cast(F, numba.njit(fastmath=_FLAGS, error_model="numpy", **options)(function))


def helper(function: F) -> F:
    """Compile a function that only kernels call, into each of them.

    Were it a kernel, its callers would get one copy when compiled and another when loaded from
    the cache. Those round differently, so a first run's models would not be repeatable.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(F, numba.njit(fastmath=_FLAGS, error_model="numpy", **options)(function))
