"""Bugs that were reported against real schedulers and device plugins and then fixed, each put into the reference.

They measure the kit: see `measure.py`. A model read each report or fixing commit and wrote down its cause, without
reading the kit's requirements or running the kit on it. Only then were the 40 divided by lot:
`random.Random(16).sample(sorted(names), 20)` are in `studied`, and the others in `held_out`.

The kit was improved on `studied`, and then tried once on `held_out`. Both have shaped requirements since, so a new
figure needs new bugs.

The modules with bugs run inside the reference's processes, so they import nothing of the kit.
"""

import importlib
import pkgutil
from typing import NamedTuple

from mutants import Replacement

SCHEDULER, PLUGIN = "scheduler", "device-plugin"


class Bug(NamedTuple):
    name: str
    source: str
    """The report or the fix, as `owner/repository#number` or `owner/repository@commit`."""
    symptom: str
    replacements: list[Replacement]
    target: str
    """The bundled reference target whose dialects are nearest to the project's."""
    role: str


_BUGS = []


def reported(source, *, target="reference", role=SCHEDULER, also=()):
    """Makes a replacement a bug, whose symptom is its docstring. `also` has the bug's further replacements."""

    def register(replacement):
        function = replacement.function
        _BUGS.append(Bug(function.__name__, source, function.__doc__, [*also, replacement], target, role))
        return replacement

    return register


def studied_bugs():
    return _bugs_in(f"{__name__}.studied")


def held_out_bugs():
    return _bugs_in(f"{__name__}.held_out")


def _bugs_in(package):
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        if not module.name.startswith("test_"):
            importlib.import_module(f"{package}.{module.name}")
    inside = (bug for bug in _BUGS if bug.replacements[-1].name.startswith(f"{package}."))
    return sorted(inside, key=lambda bug: bug.name)
