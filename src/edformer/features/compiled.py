"""Numba's decorators, with a disk cache that cannot outlive the code that it was compiled from.

Numba checks only the file that defines a cached function, though it also compiles in the functions and
constants that come from other files. It names a cache's files after the function, so that name is given a
digest of every file that compiled code may draw on: this package, and the modules beside it.
"""

from collections.abc import Callable
from hashlib import blake2b
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

_Function = TypeVar("_Function", bound=Callable[..., Any])

_HERE = Path(__file__).parent
_SOURCES = sorted([*_HERE.rglob("*.py"), *_HERE.parent.glob("*.py")])
_DIGEST = blake2b(b"\0".join(path.read_bytes() for path in _SOURCES), digest_size=8).hexdigest()


def cached(function: _Function, nogil: bool = False) -> _Function:
    """For a function that Python calls."""
    function.__qualname__ += f"_{_DIGEST}"
    return cast(_Function, njit(function, cache=True, nogil=nogil))


def compiled(function: _Function, allocates: bool = False) -> _Function:
    """For a function that only compiled code calls. It is cached as a part of its caller.

    Unless it `allocates` arrays, it counts no references to them, which halves the time of a scan.
    """
    inner = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return cast(_Function, njit(function, _nrt=allocates, **inner))


def allocating(function: _Function) -> _Function:
    return compiled(function, allocates=True)
