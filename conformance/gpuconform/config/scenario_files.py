"""Finds the files that `--scenarios` names."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpuconform_clusters.errors import BadInput

_HAS_SCENARIO = re.compile(rb"(?m)^[ \t]*@(\w+\.)?requirement\(")
_HAS_TEST = re.compile(rb"(?m)^(async )?def test_|^class Test")
_USUALLY_COPIES = ("node_modules", "build", "dist", "venv")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


def scenario_files(paths: Iterable[str | Path]) -> list[Path]:
    """In a folder, each Python file that has a test, whatever its name. The others are not imported."""
    files: list[Path] = []
    passed_over: list[Path] = []
    for path in map(Path, paths):
        if not os.path.exists(path):  # noqa: PTH110 (Path's raises for a long name)
            raise BadInput(f"--scenarios: there is no file or folder {path}")
        if not path.is_dir() and path.suffix != ".py":
            raise BadInput(f"--scenarios: {path} is not a Python file")
        try:
            inside = sorted(_python_files(path)) if path.is_dir() else []
            usual = [each for each in inside if _is_in_a_usual_place(each.relative_to(path))]
            found = [each for each in usual if _has_tests(each)] if path.is_dir() else [path]
            passed_over += [each for each in inside if each not in usual and _HAS_SCENARIO.search(each.read_bytes())]
        except OSError as error:
            raise BadInput(f"--scenarios: {error.filename} cannot be read: {error.strerror}") from None
        if not found and not passed_over:
            raise BadInput(f"--scenarios: no Python file in {path} has a scenario")
        files += (each.absolute() for each in found)
    if left_out := [each for each in passed_over if each.absolute() not in files]:
        raise BadInput(
            f"--scenarios: {left_out[0]} has a scenario, but is hidden, is not named *.py, or is in a folder that "
            "usually holds copies. To run it, give it a --scenarios of its own. To leave it out, name narrower folders"
        )
    _check_names(files := list(dict.fromkeys(files)))
    return files


def _python_files(folder: Path) -> Iterator[Path]:
    """Those of an installed environment are nobody's scenarios."""
    for path in folder.iterdir():
        if path.is_dir() and not any((path / mark).exists() for mark in _ENVIRONMENT_MARKS):
            yield from _python_files(path)
        elif path.suffix.lower() == ".py" and path.name != "conftest.py" and path.is_file():
            yield path


def _is_in_a_usual_place(path: Path) -> bool:
    return path.suffix == ".py" and not any(part.startswith(".") or part in _USUALLY_COPIES for part in path.parts)


def _has_tests(path: Path) -> bool:
    if path.match("test_*.py") or path.match("*_test.py"):
        return True
    text = path.read_bytes()
    return bool(_HAS_SCENARIO.search(text) or _HAS_TEST.search(text))


def _check_names(files: list[Path]) -> None:
    """pytest imports each file under its name."""
    taken: dict[str, Path] = {}
    for path in files:
        shown = os.path.relpath(path)
        if "." in path.stem or re.search(r"\[|::", str(path)):
            raise BadInput(f"--scenarios: {shown} cannot be imported: its name has a second dot, or its path [ or ::")
        if not path.with_name("__init__.py").exists() and taken.setdefault(path.stem, path) != path:
            raise BadInput(f"--scenarios: {os.path.relpath(taken[path.stem])} and {shown} have one name. Rename either")
