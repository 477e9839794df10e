"""The report's folder: what an earlier run left there is cleared, and a file of the user's is never touched."""

import contextlib
import fcntl
import hashlib
import os
from pathlib import Path
from typing import IO

from gpuconform.report.model import Report
from gpuconform_clusters.errors import BadInput
from gpuconform_clusters.outputs import LIST, own, owned

_FOLDERS = ("histories", "logs", "scenarios")
_FILES = ("report.json", "report.html", "junit.xml", "summary.md", "badge.svg", "bench.json", "bench.svg")
_STREAMS = ("histories/[A-Z]*-[0-9]*.jsonl", "logs/main/*.log", "logs/gw[0-9]*/*.log")
_held: dict[Path, IO[str]] = {}


def prepare_folder(out: Path) -> None:
    """Takes the folder for this run, until its report is written. Calling it again before then does nothing."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        if out.resolve() not in _held:
            with contextlib.ExitStack() as undo:
                listing = undo.enter_context(_locked_list(out))
                _clear(out, listing)
                _held[out.resolve()] = listing
                undo.pop_all()
    except (OSError, ValueError) as error:
        raise BadInput(f"--out: {out} cannot be used: {getattr(error, 'strerror', error)}") from None


def write_file(path: Path, text: str) -> None:
    """Writes a whole file under a prepared folder. One that is the user's, or that they have edited, is kept."""
    out = next((folder for folder in path.parents if (folder / LIST).is_file()), path.parent)
    if os.path.lexists(path) and not ((out / LIST).is_file() and path in _unedited(out)):
        raise _in_the_way(path)
    data = text.encode(errors="backslashreplace")
    try:
        own(path, hashlib.sha256(data).hexdigest())
        draft = own(path.with_name(f".{path.name}.{os.getpid()}"))
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        raise BadInput(f"--out: {path} cannot be written: {error.strerror}") from None


def write_report(report: Report, out: Path) -> None:
    from gpuconform.report import badge, junit, markdown, page

    try:
        write_file(out / "report.json", report.model_dump_json(by_alias=True, indent=2) + "\n")
        write_file(out / "junit.xml", junit.render(report))
        write_file(out / "summary.md", markdown.render(report))
        write_file(out / "badge.svg", badge.render(report))
        write_file(out / "report.html", page.render(report, out))
    finally:
        if listing := _held.pop(out.resolve(), None):
            listing.close()


def _locked_list(out: Path) -> IO[str]:
    if (out / LIST).is_symlink():
        raise _in_the_way(out / LIST)
    listing = (out / LIST).open("a", encoding="utf-8")
    try:
        fcntl.flock(listing, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        listing.close()
        raise BadInput(f"--out: another run is writing to {out}. Choose another folder.") from None
    except OSError:  # a file system with no locks
        pass
    return listing


def _clear(out: Path, listing: IO[str]) -> None:
    """Nothing is deleted unless the run can go ahead."""
    ours = _unedited(out)
    taken = [out / name for name in _FILES if os.path.lexists(out / name)]
    taken += [path for pattern in _STREAMS for path in out.glob(pattern)]
    taken += [path for name in _FOLDERS if (path := out / name).is_symlink() or path.is_file()]
    if foreign := [path for path in taken if path not in ours]:
        raise _in_the_way(foreign[0])
    # A scenario that `explore` saved is what the next run is often asked to repeat.
    kept = {path: digest for path, digest in ours.items() if path.is_relative_to(out / "scenarios")}
    for path in ours.keys() - kept.keys():
        path.unlink()
        for folder in path.relative_to(out).parents[:-1]:
            with contextlib.suppress(OSError):
                (out / folder).rmdir()
    listing.truncate(0)
    for path, digest in kept.items():
        own(path, digest)


def _unedited(out: Path) -> dict[Path, str]:
    """The listed files that are still as the kit left them, and really are inside the folder."""
    inside = out.resolve()
    return {
        out / name: digest
        for name, digest in owned(out).items()
        if not Path(name).is_absolute() and name != LIST and (out / name).is_file()
        if (out / name).resolve() == inside / name
        if not digest or hashlib.sha256((out / name).read_bytes()).hexdigest() == digest
    }


def _in_the_way(path: Path) -> BadInput:
    return BadInput(f"--out: {path} is in the way, and is not as the kit wrote it. Move it, or choose another folder.")
