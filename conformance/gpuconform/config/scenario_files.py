"""Finds the files that `--scenarios` names."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpuconform_clusters.errors import BadInput

_HAS_TESTS = re.compile(rb"(?m)^[ \t]*@(\w+\.)?requirement\(|^(async )?def test_|^class Test")
_NOT_SOURCES = ("__pycache__", "node_modules", "build", "dist", "venv")


def scenario_files(paths: Iterable[str | Path]) -> list[Path]:
    """In a folder, each Python file that has a test, whatever its name. The others are not imported."""
    files: list[Path] = []
    for path in map(Path, paths):
        if not os.path.exists(path):  # noqa: PTH110 (Path's raises for a long name)
            raise BadInput(f"--scenarios: there is no file or folder {path}")
        if not path.is_dir() and path.suffix != ".py":
            raise BadInput(f"--scenarios: {path} is not a Python file")
        try:
            found = sorted(_with_tests(path)) if path.is_dir() else [path]
        except OSError as error:
            raise BadInput(f"--scenarios: {error.filename} cannot be read: {error.strerror}") from None
        if not found:
            raise BadInput(f"--scenarios: no Python file in {path} has a scenario")
        files += (each.absolute() for each in found)
    return list(dict.fromkeys(files))


def _with_tests(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith(".") or path.name in (*_NOT_SOURCES, "conftest.py"):
            continue
        if path.is_dir() and not (path / "pyvenv.cfg").exists():
            yield from _with_tests(path)
        elif path.suffix == ".py" and (
            path.match("test_*.py") or path.match("*_test.py") or _HAS_TESTS.search(path.read_bytes())
        ):
            yield path
