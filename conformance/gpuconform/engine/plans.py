"""A list of steps as data, for `sweep` and `explore`: it can be run, cut down, and written out as a pytest scenario."""

from __future__ import annotations

import abc
import ast
import textwrap
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, TypeVar

from gpuconform.config.target import Target
from gpuconform.engine.fixture import Fixture

T = TypeVar("T")
RESTS = ("check", "fault", "restart")
"""The verbs that leave the implementation at rest."""


@dataclass(frozen=True)
class Step:
    """A call of a method of a steps class."""

    verb: str
    args: tuple[Any, ...] = ()
    keywords: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> Step:
        """Reads what `str` writes."""
        match ast.parse(text, mode="eval").body:
            case ast.Call(ast.Name(verb), args, keywords):
                values = {str(each.arg): ast.literal_eval(each.value) for each in keywords}
                return cls(verb, tuple(map(ast.literal_eval, args)), values)
        raise ValueError(f"{text!r} is not a step")

    def __str__(self) -> str:
        """As Python, in the quotes that formatters prefer."""
        parts = [*map(repr, self.args), *(f"{key}={value!r}" for key, value in self.keywords.items())]
        return f"{self.verb}({', '.join(parts)})".replace("'", '"')


class _Do:
    """`do.node("n1", 2)` is that step as data, so that a plan in the source reads like the scenario that it saves."""

    def __getattr__(self, verb: str) -> Callable[..., Step]:
        return lambda *args, **keywords: Step(verb, args, keywords)


do = _Do()


@dataclass(frozen=True)
class Sweep:
    """A scenario that `sweep` repeats. Its fault is armed at the step `FAULT`, and lasts until the next check.

    It should be small, since every write costs several runs, and its room tight, so that a wrong account shows.
    """

    name: str
    requirement: str
    steps: Sequence[Step]


class Pick(Protocol):
    def __call__(self, options: Sequence[T], /) -> T: ...


class Planner(abc.ABC):
    """Makes up plans for one class of steps, and says how they are cut down. An instance writes one plan."""

    name: ClassVar[str]
    """What its scenarios are called in a report."""
    steps: ClassVar[type[Any]]
    """A context manager that is made from a world, and has a method for each verb."""
    steps_module: ClassVar[str] = ""
    """From where a saved scenario imports that class, if not from the module that defines it."""
    fixture: ClassVar[type[Fixture]]
    home: ClassVar[str]
    """The requirement under which `explore` reports that nothing was found."""
    families: ClassVar[tuple[str, ...]]
    """`--only` chooses this planner by any requirement whose id begins with one of these."""
    makers: ClassVar[tuple[str, ...]] = ()
    """The verbs whose first argument names a new thing. That of any other verb names an earlier one."""
    sweeps: ClassVar[Sequence[Sweep]] = ()
    turns: ClassVar[int] = 1
    """How many of its plans `explore` runs for each of another planner's. More for one with more kinds of step."""
    restart_rule: ClassVar[str] = ""
    """If `--only` names no other of its requirements, each plan ends with `restart`, and only that judges progress."""

    def __init__(self, pick: Pick, target: Target) -> None:
        self.pick = pick
        """Chooses one of some options. Every random choice goes through it, so that a seed repeats the plan."""
        self.target = target
        self.is_about_restarts = False
        """Only `restart_rule` is going to judge the plan, so it has to end with `restart`."""

    @abc.abstractmethod
    def write(self) -> Iterable[Step]: ...

    @classmethod
    def drills(cls, pick: Pick, target: Target) -> Iterable[Iterable[Step]]:
        """A few plans that run first. Between them they have each main kind of step where it is sure to matter."""
        return ()

    @classmethod
    def faults(cls, target: Target) -> list[str]:
        """The kinds of fault that the target is given."""
        return []

    @classmethod
    def has_proxy(cls, target: Target) -> bool:
        """The proxy, and a kill, need processes or pods that the kit starts."""
        return cls.fixture.role in target.deployment.roles

    @classmethod
    def kinds(cls, step: Step) -> set[str]:
        """What `explore` counts a step as: its verb, which for a fault includes the kind, and each keyword."""
        verb = f"fault:{step.args[0]}" if step.verb == "fault" else step.verb
        return {verb, *(f"{key}=" for key in step.keywords)} - {"check", "at=", "nth=", "of="}

    @classmethod
    def usable(cls, step: Step, made: Collection[str]) -> Step | None:
        """What is left of a step if only these things exist before it."""
        first = () if step.verb in (*cls.makers, "fault") else step.args[:1]
        named = [each for each in (*first, *map(step.keywords.get, ("on", "of"))) if each and isinstance(each, str)]
        return step if all(each in made for each in named) else None

    @classmethod
    def simpler(cls, step: Step) -> Iterator[Step]:
        """The step with a keyword left out, or with a number halved."""
        for key in sorted(step.keywords.keys() - {"at", "of"}):
            yield replace(step, keywords={name: value for name, value in step.keywords.items() if name != key})
        for n, value in enumerate(step.args):
            if isinstance(value, int) and value > 1 and step.args.count(value) == 1:
                yield replace(step, args=(*step.args[:n], (value + 1) // 2, *step.args[n + 1 :]))


@dataclass(frozen=True)
class Plan:
    planner: type[Planner]
    steps: tuple[Step, ...] = ()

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
            if usable := self.planner.usable(each, made):
                kept.append(usable)
                made.update(usable.args[:1] if usable.verb in self.planner.makers else ())
        return Plan(self.planner, tuple(kept))

    def play(self, steps: object) -> None:
        for each in self.steps:
            getattr(steps, each.verb)(*each.args, **each.keywords)

    def as_scenario(self, requirement: str, name: str, description: str) -> str:
        """The text of a test file. `description` may hold anything that an implementation wrote."""
        planner, steps = self.planner, self.planner.steps.__name__
        comment = textwrap.fill(" ".join(description.split()), 110, initial_indent="# ", subsequent_indent="# ")
        return (
            f"{comment}\n\nfrom gpuconform import requirement\n"
            f"from {planner.steps_module or planner.steps.__module__} import {steps}\n\n\n"
            f'@requirement("{requirement}"{", proxy=True" * self.needs_proxy})\n'
            f"def test_{name}(world, {planner.fixture.fixture_name}):\n"
            f"    with {steps}(world) as do:\n"
        ) + ("".join(f"        do.{each}\n" for each in self.steps) or "        do.check()\n")
