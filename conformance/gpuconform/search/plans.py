"""A list of steps as data: it can be run, cut down, and written out as a pytest scenario."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from gpuconform.steps import ClaimSteps, GangSteps, PluginSteps, ShareSteps
from gpuconform.steps.base import Steps, spelled

_MAKERS = ("node", "gang", "pods", "whole", "claim", "vm", "pod", "stray")


@dataclass(frozen=True)
class Area:
    steps: type[Steps]
    fixture: str
    home: str
    """The requirement under which `explore` reports that nothing was found."""
    families: tuple[str, ...]


AREAS = {
    "gangs": Area(GangSteps, "gangs", "GANG-03", ("GANG", "TXN")),
    "shares": Area(ShareSteps, "shares", "SHARE-01", ("SHARE",)),
    "claims": Area(ClaimSteps, "claims", "SET-13", ("SET", "CAP", "ORD", "NODE", "ATT", "DEL", "GATE")),
    "plugin": Area(PluginSteps, "plugin", "HAND-03", ("HAND",)),
}


@dataclass(frozen=True)
class Step:
    verb: str
    args: tuple[Any, ...] = ()
    keywords: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return spelled(self.verb, self.args, self.keywords)

    @property
    def makes(self) -> str:
        return self.args[0] if self.verb in _MAKERS else ""

    @property
    def uses(self) -> set[str]:
        if self.verb == "vm":
            return set(self.args[1:])
        named = () if self.makes or self.verb == "fault" else self.args[:1]
        return {*named, self.keywords.get("on", "")} - {""}


class _Do:
    """`do.node("n1", 2)` is that step as data, so that a plan in the source reads like the scenario that it saves."""

    def __getattr__(self, verb: str) -> Any:
        return lambda *args, **keywords: Step(verb, args, keywords)


do = _Do()


@dataclass(frozen=True)
class Plan:
    area: str
    steps: tuple[Step, ...]

    def __str__(self) -> str:
        return "; ".join(map(str, self.steps))

    @property
    def needs_proxy(self) -> bool:
        return any(each.verb == "fault" and (each.keywords or each.args != ("kill",)) for each in self.steps)

    def of(self, steps: Iterable[Step]) -> Plan:
        """These steps, less those that are about something that none of them makes."""
        made: set[str] = set()
        kept = []
        for each in steps:
            if each.verb == "vm":
                each = replace(each, args=(each.args[0], *(name for name in each.args[1:] if name in made)))
            is_empty = each.verb == "vm" and not (each.args[1:] or each.keywords)
            lacks_node = self.area == "plugin" and not made and each.verb != "node" and not each.keywords.get("at")
            if each.uses <= made and not (is_empty or lacks_node):
                kept.append(each)
                made |= {each.makes} - {""}
        return Plan(self.area, tuple(kept))

    def as_scenario(self, requirement: str, name: str, story: str) -> str:
        """The text of a test file. `story` may hold anything that an implementation wrote."""
        area = AREAS[self.area]
        comment = textwrap.fill(" ".join(story.split()), 110, initial_indent="# ", subsequent_indent="# ")
        return (
            f"{comment}\n\nfrom gpuconform import requirement\nfrom gpuconform.steps import {area.steps.__name__}\n\n\n"
            f'@requirement("{requirement}"{", proxy=True" * self.needs_proxy})\n'
            f"def test_{name}(world, {area.fixture}):\n"
            f"    with {area.steps.__name__}(world) as do:\n"
        ) + ("".join(f"        do.{each}\n" for each in self.steps) or "        do.check()\n")


@dataclass(frozen=True)
class Job:
    plan: Plan
    requirement: str
    name: str
    proxy: bool
    hasty: bool = False
    """With a short deadline. Such a try only guides the shrinking, and accuses nobody."""
