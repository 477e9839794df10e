"""Imports a user's scenarios outside pytest."""

import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path

from gpuconform.config.requirements import Requirement
from gpuconform.config.scenario_files import scenario_files
from gpuconform.engine.scenario import ATTRIBUTE
from gpuconform_clusters.errors import BadInput


def load_scenarios(paths: Iterable[Path]) -> dict[str, Requirement]:
    """Imports the files, which registers their conditions, and returns the requirements that they declare."""
    found: dict[str, Requirement] = {}
    for path in paths:
        files = scenario_files([path])
        shared = {folder / "conftest.py" for file in files for folder in file.parents} if path.is_dir() else set()
        for file in [*sorted(each for each in shared if each.is_file() and path.absolute() in each.parents), *files]:
            for value in _import(file).values():
                scenarios = getattr(value, ATTRIBUTE, None)
                if isinstance(scenarios, list):
                    found |= {each.requirement.id: each.requirement for each in scenarios}
    return found


def _import(file: Path) -> dict[str, object]:
    """As pytest would: under the file's own name, which is part of its conditions' names, and beside its helpers."""
    spec = importlib.util.spec_from_file_location(file.stem, file)
    if spec is None or spec.loader is None:
        raise BadInput(f"--scenarios: {file} is not a Python file")
    sys.path.append(str(file.parent.absolute()))
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(file.stem, module)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise BadInput(f"--scenarios: {file} cannot be loaded: {type(error).__name__}: {error}") from None
    return vars(module)
