"""Broken implementations: the reference, with one of its functions replaced.

A mutant is a plausible bug that breaks one rule and otherwise works. It gets the original as its first argument:

    @mutant("GANG-01", neighbour="GANG-11")
    @replaces(fitting.fit)
    def never_takes_a_nodes_last_gpu(original, cluster, pod, node, free):
        return original(cluster, pod, node, lambda name: free(name) - 1)

These modules run inside the reference's processes, so they import nothing of the kit.
"""

import functools
import importlib
import pkgutil
import sys
from collections.abc import Callable
from typing import NamedTuple

MODULES = ("gangs", "pods", "memories", "transactions", "evictions", "shares", "releases", "starts")
MODULES += ("handshakes", "claims", "studied", "searches", "parts_of_cards", "roles", "volumes", "racks", "quotas")
MODULES += ("allocations", "allocation_lives", "allocation_writes", "drivers")
PFNET, HAMI, KAI, DRA = "reference-pfnet", "reference-hami", "reference-kai", "reference-dra"


class Replacement(NamedTuple):
    original: Callable
    """A function or a method of the reference, or the getter of a property."""
    function: Callable

    @property
    def name(self):
        """What `launch.py` takes, such as `mutants.gangs:never_takes_a_nodes_last_gpu`."""
        return f"{self.function.__module__}:{self.function.__name__}"

    def install(self, set_attribute=setattr):
        """A second replacement of the same function wraps the first."""
        path, _, name = self.original.__qualname__.rpartition(".")
        owner = pkgutil.resolve_name(f"{self.original.__module__}:{path}")
        current = vars(owner)[name]
        inner = current.fget if isinstance(current, property) else current

        @functools.wraps(inner)
        def replaced(*arguments, **keywords):
            return self.function(inner, *arguments, **keywords)

        set_attribute(owner, name, property(replaced) if isinstance(current, property) else replaced)
        for module_name, module in list(sys.modules.items()):
            if module_name.startswith("gpuconform_reference.") and vars(module).get(name) is current:
                set_attribute(module, name, replaced)  # it was imported by name


class Mutant(NamedTuple):
    requirement: str
    """Its own check has to fail the mutant. The first mutant of a requirement is the one that CI runs."""
    name: str
    replacements: list[Replacement]
    neighbour: str
    """A requirement that the mutant has to pass."""
    target: str = "reference"
    cases: tuple[str, ...] = ("",)
    """Each case of the requirement whose name contains one of these has to catch it. By default, all."""
    crashes: bool = False
    """The bug is a crash. Any other has to be caught by a check."""
    deadline: float = 3
    """Short, but one at which the reference passes both requirements."""

    def is_caught_by(self, scenario):
        return scenario.requirement.id == self.requirement and any(part in scenario.name for part in self.cases)


_MUTANTS = []


def replaces(original):
    """Makes a function a replacement for one of the reference's."""
    return lambda function: Replacement(original.fget if isinstance(original, property) else original, function)


def mutant(requirement, *, also=(), **fields):
    """Makes a replacement a mutant. `also` has the further replacements of a bug that is in several places."""

    def register(replacement):
        _MUTANTS.append(Mutant(requirement, replacement.function.__name__, [*also, replacement], **fields))
        return replacement

    return register


def all_mutants():
    for name in MODULES:
        importlib.import_module(f"{__name__}.{name}")
    return sorted(_MUTANTS, key=lambda each: each.requirement)
