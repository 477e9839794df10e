"""Workers on other machines, through xdist's `--tx ssh=HOST`. What they write is brought to the report's folder."""

import contextlib
import tempfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import pytest

from gpuconform import __version__
from gpuconform.config.target import Target
from gpuconform.pytest_plugin.runner import PROPERTY
from gpuconform.report.folder import bring_file

KEY = "gpuconform-remote"
"""In a remote worker's input, what it has to agree with. In its output, and in a scenario's news, its files."""


def identity(target: Target) -> dict[str, str]:
    return {"version of the kit": __version__, "target file or dialect": target.digest}


def difference(worker: str, expected: Mapping[str, str], target: Target) -> str:
    differing = [what for what, value in identity(target).items() if expected.get(what) != value]
    return f"The machine of worker {worker} has another {differing[0]} than the one that reports." if differing else ""


class Courier:
    """In a remote worker. It has a folder of its own, since `--out` may be anybody's there, or even the same."""

    def __init__(self, config: pytest.Config) -> None:
        folder = tempfile.TemporaryDirectory(prefix="gpuconform-out-")
        config.add_cleanup(folder.cleanup)
        self.out = Path(folder.name)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if news := getattr(report, PROPERTY, None):
            news[KEY] = self._packed(self.out / each["history"] for each in news["result"]["tries"])

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        session.config.workeroutput[KEY] = self._packed(self.out.glob("logs/*/*"))  # type: ignore[attr-defined]

    def _packed(self, paths: Iterable[Path]) -> dict[str, bytes]:
        files = (path for path in paths if path.is_file())
        return {path.relative_to(self.out).as_posix(): zlib.compress(path.read_bytes()) for path in files}


def unpack(files: Mapping[str, bytes], out: Path) -> None:
    """A full disk loses a history here as it does for any worker, and the verdict stands."""
    for name, data in files.items():
        with contextlib.suppress(OSError):
            bring_file(out, name, zlib.decompress(data))
