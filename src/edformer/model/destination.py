"""Puts a model folder in place as a whole, so that a server or a crash never meets half of one."""

import ctypes
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from edformer.errors import EdFormerError
from edformer.model.folder import CONFIG, SAVED_MODEL, VOCABULARY

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def check_destination(path: Path) -> None:
    """Fails before training, not after it, if a model cannot go to `path`."""
    target = path.resolve()
    if target.exists():
        is_model = all((target / name).exists() for name in (CONFIG, VOCABULARY, SAVED_MODEL))
        if not target.is_dir() or (not is_model and any(target.iterdir())):
            raise EdFormerError(f"{path} exists and is not a model folder: choose another --out")
        if not replaceable(path):
            raise EdFormerError(f"{path} cannot be replaced as a whole: give --out a folder inside it")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        TemporaryDirectory(dir=target.parent, prefix=".").cleanup()
    except OSError as error:
        raise EdFormerError(f"{path} cannot be written: {error.strerror}") from error


def replaceable(path: Path) -> bool:
    """A mount point cannot be renamed, and the working folder would be lost from under its shell."""
    return not path.resolve().is_mount() and path.resolve() != Path.cwd()


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Gives an empty folder, which becomes `path` if the block ends well. A user's own files there stay."""
    target = path.resolve()
    staged = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    staged.mkdir()
    try:
        yield staged
        for written in [*staged.rglob("*"), staged]:
            _sync(written)
        check_destination(path)
    except BaseException:
        shutil.rmtree(staged, ignore_errors=True)
        raise
    if target.exists():
        _swap(staged, target)
        for entry in list(staged.iterdir()):
            if not (target / entry.name).exists():
                entry.rename(target / entry.name)
        shutil.rmtree(staged)
    else:
        staged.rename(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _swap(one: Path, other: Path) -> None:
    """In one step where the system can. Elsewhere `other` is missing for an instant, but never partial."""
    exchange = getattr(ctypes.CDLL(None), "renameat2", None)
    if exchange is None or exchange(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE):
        aside = one.with_name(f"{one.name}.earlier")
        other.rename(aside)
        one.rename(other)
        aside.rename(one)
