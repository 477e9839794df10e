"""The report's folder. The report that is there is set aside, and a file of the user's is never touched."""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock

from gpuconform.report.model import Report
from gpuconform.report.reading import load_report
from gpuconform_clusters.errors import BadInput
from gpuconform_clusters.outputs import LIST, own, owned

EARLIER = "earlier"
KEPT = 5
"""So many earlier reports stay, and beside them the last of the whole suite."""
_FOLDERS = ("histories", "logs", "scenarios", EARLIER)
_FILES = ("report.json", "report.html", "junit.xml", "summary.md", "badge.svg", "bench.json", "bench.svg")
_STREAMS = ("histories/[A-Z]*-[0-9]*.jsonl", "logs/main/*.log", "logs/gw[0-9]*/*.log")
_RESERVE, _RESERVE_BYTES = ".gpuconform-reserve", 8 << 20
_LOCK = ".gpuconform-lock"
_held: dict[Path, filelock.BaseFileLock] = {}


def check_folder(out: Path) -> None:
    """Raises BadInput if a file of the user's is in the way. Nothing is changed."""
    with _explained(out):
        if os.path.lexists(out) and not out.is_dir():
            raise BadInput(f"--out: {out} cannot be used: it is not a folder")
        ours = _unedited(out)
        taken = [out / name for name in (*_FILES, _RESERVE) if os.path.lexists(out / name)]
        taken += [path for pattern in _STREAMS for path in out.glob(pattern)]
        taken += [path for name in _FOLDERS if (path := out / name).is_symlink() or path.is_file()]
        taken += [out / name for name in (LIST, _LOCK) if (out / name).is_symlink()]
        if foreign := [path for path in taken if path not in ours]:
            raise _in_the_way(foreign[0])


def prepare_folder(out: Path) -> None:
    """Takes the folder for this run, until it is released. Calling it again before then does nothing."""
    with _explained(out):
        if out.resolve() not in _held:
            with contextlib.ExitStack() as undo:
                lock = _locked(out)
                undo.callback(lock.release)
                check_folder(out)
                _set_aside(out)
                _prune(out / EARLIER)
                _held[out.resolve()] = lock
                undo.pop_all()


def release_folder(out: Path) -> None:
    if lock := _held.pop(out.resolve(), None):
        lock.release()


def reserve_room(out: Path) -> None:
    """Holds room for the report, which is written last, in case the histories fill the disk."""
    with contextlib.suppress(OSError), own(out / _RESERVE).open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, min(_RESERVE_BYTES, shutil.disk_usage(out).free // 2))


def write_file(path: Path, text: str) -> None:
    """Writes a whole file under a prepared folder. One that is the user's, or that they have edited, is kept."""
    out = next((folder for folder in path.parents if (folder / LIST).is_file()), path.parent)
    data, draft = text.encode(errors="backslashreplace"), path.with_name(f".{path.name}.{os.getpid()}")
    try:
        if os.path.lexists(path) and path not in _unedited(out):
            raise _in_the_way(path)
        own(path, hashlib.sha256(data).hexdigest())
        own(draft).write_bytes(data)
        draft.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise BadInput(f"--out: {path} cannot be written: {error.strerror}") from None


def bring_file(out: Path, name: str, data: bytes) -> None:
    """Writes a history or a log that another machine has made."""
    if not is_inside(name, "histories", "logs"):
        raise BadInput(f"{name[:100]!r} is neither a history nor a log")
    if os.path.lexists(out / name) and out / name not in _unedited(out):
        raise _in_the_way(out / name)
    own(out / name).write_bytes(data)


def is_inside(name: str, *folders: str) -> bool:
    """Whether a path from a report stays in one of these of its folders."""
    first, *below = Path(name).parts or [""]
    return first in folders and bool(below) and ".." not in below and "\0" not in name


def write_report(report: Report, out: Path) -> None:
    from gpuconform.report import badge, junit, markdown, page

    with contextlib.suppress(OSError):
        (out / _RESERVE).unlink()
    write_file(out / "report.json", report.model_dump_json(by_alias=True, indent=2) + "\n")
    write_file(out / "junit.xml", junit.render(report))
    write_file(out / "summary.md", markdown.render(report))
    write_file(out / "badge.svg", badge.render(report))
    write_file(out / "report.html", page.render(report, out))


def _locked(out: Path) -> filelock.BaseFileLock:
    out.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(out / _LOCK, timeout=0, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise BadInput(f"--out: another run is writing to {out}. Choose another folder.") from None
    return lock


def _set_aside(out: Path) -> None:
    """Moves the last run's files to `earlier/N`, which is a report's folder like any other."""
    (out / _RESERVE).unlink(missing_ok=True)
    ours = _unedited(out)
    # A scenario that `explore` saved is what the next run is often asked to repeat.
    staying = {path: digest for path, digest in ours.items() if path.is_relative_to(out / "scenarios")}
    if moving := {path: digest for path, digest in ours.items() if path not in staying}:
        aside = out / EARLIER / str(max(map(_number, _numbered(out / EARLIER)), default=0) + 1)
        aside.mkdir(parents=True)
        (aside / LIST).touch()
        for path, digest in moving.items():
            path.rename(own(aside / path.relative_to(out), digest))
        _remove_empty_folders(out, moving)
    (out / LIST).write_bytes(b"")
    for path, digest in staying.items():
        own(path, digest)


def _prune(earlier: Path) -> None:
    """However many runs follow, the last whole one stays, and the last with a verdict, whole or not."""
    folders = [each for each in _numbered(earlier) if not each.is_symlink() and (each / LIST).is_file()]
    if len(folders) <= KEPT:
        return
    reports = {folder: report for folder in folders if (report := _report_in(folder))}
    whole = [folder for folder, report in reports.items() if report.is_whole]
    judged = [folder for folder, report in reports.items() if any(each.is_judged for each in report.results)]
    decided = [folder for folder in whole if reports[folder].exit_status in (0, 1)]
    for folder in set(folders[:-KEPT]) - {*whole[-1:], *judged[-1:], *decided[-1:]}:
        ours = [*_unedited(folder), folder / LIST]
        for path in ours:
            path.unlink()
        _remove_empty_folders(earlier, ours)


def _numbered(earlier: Path) -> list[Path]:
    return sorted((each for each in earlier.glob("*") if each.name.isdecimal()), key=_number)


def _number(folder: Path) -> int:
    return int(folder.name)


def _report_in(folder: Path) -> Report | None:
    with contextlib.suppress(BadInput):
        return load_report(folder)
    return None


def _remove_empty_folders(top: Path, former_files: Iterable[Path]) -> None:
    for folder in sorted({each for path in former_files for each in path.relative_to(top).parents[:-1]}, reverse=True):
        with contextlib.suppress(OSError):
            (top / folder).rmdir()


def _unedited(out: Path) -> dict[Path, str]:
    """The listed files that are still as the kit left them and really are inside the folder, with their digests."""
    inside, found = out.resolve(), dict[Path, str]()
    for name, digests in owned(out).items():
        path = out / name
        if not Path(name).is_absolute() and name != LIST and path.is_file() and path.resolve() == inside / name:
            digest = "" if "" in digests else hashlib.sha256(path.read_bytes()).hexdigest()
            found |= {path: digest} if digest in digests else {}
    return found


@contextlib.contextmanager
def _explained(out: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise BadInput(f"--out: {out} cannot be used: {getattr(error, 'strerror', error)}") from None


def _in_the_way(path: Path) -> BadInput:
    return BadInput(f"--out: {path} is in the way, and is not as the kit wrote it. Move it, or choose another folder.")
