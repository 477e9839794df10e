"""Broken implementations: the reference, with a few lines of its source replaced as it is imported.

Each module here has a list `MUTANTS`. A mutant is a plausible bug that breaks one rule and otherwise works.
"""

import importlib
import pkgutil
from typing import NamedTuple


class Edit(NamedTuple):
    module: str
    """Under gpuconform_reference, such as `scheduler.admission`."""
    old: str
    """Has to occur exactly once."""
    new: str


class Mutant(NamedTuple):
    requirement: str
    """Its own check has to fail the mutant."""
    name: str
    edits: list[Edit]
    neighbour: str
    """A requirement that the mutant has to pass."""
    target: str = "reference"
    deadline: float = 3
    """Short, but one at which the reference passes both requirements."""


def all_mutants():
    names = [each.name for each in pkgutil.iter_modules(__path__) if not each.name.startswith("test_")]
    modules = [importlib.import_module(f"{__name__}.{name}") for name in names if name not in ("launch", "altered")]
    return [mutant for module in modules for mutant in getattr(module, "MUTANTS", ())]
