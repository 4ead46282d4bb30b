"""Numba's decorators, with a disk cache that cannot outlive the code that it was compiled from.

Numba checks only the file that defines a cached function, though it also compiles in the functions and
constants that come from other files. It names a cache's files after the function, so that name is given a
digest of every file that compiled code may draw on: its own package, this one, `model`, and the modules
beside those.

The cache only saves time, so a folder that cannot be written, or is full, costs a warning and no more.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache, NullCache

logger = logging.getLogger(__name__)

_Function = TypeVar("_Function", bound=Callable[..., Any])

_HERE = Path(__file__).parent
_FILE_ERRORS = OSError, EOFError, UnpicklingError  # a file can be cut short by a loss of power
_INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}


@cache
def _digest(package: Path) -> str:
    folders = {package, _HERE, _HERE.parent, _HERE.parent / "model"}
    sources = sorted(path for folder in folders for path in folder.glob("*.py"))
    return blake2b(b"\0".join(path.read_bytes() for path in sources), digest_size=8).hexdigest()


@cache
def _warn_once(cause: str) -> None:
    logger.warning(
        "compiled code cannot be kept (%s), so each start compiles it again: "
        "set NUMBA_CACHE_DIR to a folder that can be written",
        cause,
    )


class _NoFolder(NullCache):  # type: ignore[misc]
    def save_overload(self, signature: Any, result: Any) -> None:
        _warn_once("no folder for it can be written")


class _Folder(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except _FILE_ERRORS:
            with suppress(OSError):
                self.flush()  # or saving would trip over the same file
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except _FILE_ERRORS as error:
            _warn_once(getattr(error, "strerror", None) or "its files are damaged")


def cached(function: _Function, nogil: bool = False) -> _Function:
    """For a function that Python calls."""
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    dispatcher = njit(function, nogil=nogil, no_cfunc_wrapper=True)
    try:
        dispatcher._cache = _Folder(function)  # where `cache=True` puts Numba's own
    except RuntimeError:
        dispatcher._cache = _NoFolder()
    return cast(_Function, dispatcher)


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
