"""Numba's decorators, with a disk cache that cannot outlive the code that it was compiled from.

Numba checks only the file that defines a cached function, though it also compiles in the functions and
constants that come from other files. It names a cache's files after the function, so that name is given a
digest of every file that compiled code may draw on: its own package, this one, `model`, and the modules
beside those.
"""

from collections.abc import Callable
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

_Function = TypeVar("_Function", bound=Callable[..., Any])

_HERE = Path(__file__).parent
_INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}


@cache
def _digest(package: Path) -> str:
    folders = {package, _HERE, _HERE.parent, _HERE.parent / "model"}
    sources = sorted(path for folder in folders for path in folder.glob("*.py"))
    return blake2b(b"\0".join(path.read_bytes() for path in sources), digest_size=8).hexdigest()


def cached(function: _Function, nogil: bool = False) -> _Function:
    """For a function that Python calls."""
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    return cast(_Function, njit(function, cache=True, nogil=nogil, no_cfunc_wrapper=True))


def unlocked(function: _Function) -> _Function:
    """The same, for one that runs long enough to leave the interpreter to other threads."""
    return cached(function, nogil=True)


def compiled(function: _Function, allocates: bool = False) -> _Function:
    """For a function that only compiled code calls. It is cached as a part of its caller.

    Unless it `allocates` arrays, it counts no references to them, which halves the time of a scan.
    """
    return cast(_Function, njit(function, _nrt=allocates, **_INNER))


def vectorised(function: _Function) -> _Function:
    """The same, for one that allocates nothing, meets only finite numbers, and may add them in any order."""
    return cast(_Function, njit(function, _nrt=False, fastmath=True, **_INNER))


def allocating(function: _Function) -> _Function:
    return compiled(function, allocates=True)
