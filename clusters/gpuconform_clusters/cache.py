"""The user's cache, which holds what the kit downloads or compiles."""

import contextlib
import hashlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock
import platformdirs

from gpuconform_clusters.errors import StartError

COMPILE_SECONDS = 900
_ADVICE = "Set XDG_CACHE_HOME to a folder that this user can write to."
_LOCK_SECONDS = 1800  # enough for another run to finish a slow download


def cache_folder() -> Path:
    try:
        folder = platformdirs.user_cache_path("gpuconform").expanduser().absolute()
        folder.mkdir(parents=True, exist_ok=True)
    except RuntimeError:
        raise StartError(f"The kit needs a cache, and this user has no home folder. {_ADVICE}") from None
    except OSError as error:
        raise StartError(f"The kit's cache cannot be made: {error.filename}: {error.strerror}. {_ADVICE}") from None
    return folder


def check_cache() -> None:
    """Raises StartError unless it can be written."""
    try:
        tempfile.TemporaryFile(dir=cache_folder()).close()
    except OSError as error:
        raise StartError(f"The kit's cache cannot be written: {cache_folder()}: {error.strerror}. {_ADVICE}") from None


@contextlib.contextmanager
def locked(entry: Path) -> Iterator[None]:
    """Keeps other workers and other runs from making the same entry of the cache."""
    lock = filelock.FileLock(entry.with_name(f"{entry.name}.lock"), timeout=_LOCK_SECONDS)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise StartError(f"Another run has held {lock.lock_file} for {_LOCK_SECONDS} s.") from None
    except OSError as error:
        raise StartError(f"The kit's cache cannot be written: {entry}: {error.strerror}. {_ADVICE}") from None
    try:
        yield
    finally:
        lock.release()


def publish(built: Path, path: Path) -> Path:
    """Gives a compiled file its name. Readers take no lock, so it appears only when it is whole."""
    built.chmod(0o755)
    _digest_of(path).write_text(hashlib.sha256(built.read_bytes()).hexdigest())
    return built.replace(path)


def is_intact(path: Path) -> bool:
    """Whether a compiled file is as it was published. A damaged one would crash the program that loads it."""
    with contextlib.suppress(OSError):
        return hashlib.sha256(path.read_bytes()).hexdigest().encode() == _digest_of(path).read_bytes()
    return False


def _digest_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")
