"""Conditions and invariants: named, pure functions of a view.

A history stores a condition as its name and its JSON arguments, which is what lets it be judged again with no cluster.
Names and parameters are therefore part of the history format: each of the kit's conditions has a name of its own, which
stays wherever its code moves.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Concatenate, ParamSpec

from gpuconform.judge.view import View
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.state import Change

P = ParamSpec("P")
COMBINATIONS = ("all", "any", "not")


@dataclass(frozen=True)
class Seen:
    """Whether a condition holds, what shows it in plain words, and the names of the objects involved."""

    holds: bool
    text: str
    about: tuple[str, ...] = ()
    is_hopeless: bool = False
    """It does not hold, and waiting will hardly change that."""

    def __bool__(self) -> bool:
        return self.holds


def seen(holds: object, text: str, *about: Obj | str, hopeless: object = False) -> Seen:
    """`text` says how things are, whichever way the condition came out: "2 of 4 members are bound"."""
    names = tuple(each if isinstance(each, str) else each["metadata"]["name"] for each in about)
    return Seen(bool(holds), text, names, bool(hopeless and not holds))


class UnknownCondition(Exception):
    """The history uses a condition that is defined in a module that is not loaded."""


_CONDITIONS: dict[str, Callable[..., Seen]] = {}
_OPPOSITES: dict[str, str] = {}
_NONE = re.compile(r"^fewer than 1 of the (pods(?: of \S+)?) are")


@dataclass(frozen=True)
class Condition:
    """Combine with `&`, `|` and `~`."""

    name: str
    arguments: dict[str, Any]
    text: str

    def __call__(self, view: View) -> Seen:
        if self.name in COMBINATIONS:
            return self._combine([Condition(**part)(view) for part in self.arguments["of"]])
        if self.name not in _CONDITIONS:
            raise UnknownCondition(self.name)
        return _CONDITIONS[self.name](view, **self.arguments)

    def _combine(self, parts: list[Seen]) -> Seen:
        if self.name == "not":
            return Seen(not parts[0], parts[0].text, parts[0].about)
        holds = all(parts) if self.name == "all" else any(parts)
        telling = [part for part in parts if part.holds == holds]
        text = "; ".join(dict.fromkeys(clause for part in telling for clause in part.text.split("; ")))
        is_hopeless = (any if self.name == "all" else all)(part.is_hopeless for part in parts)
        return Seen(holds, text, tuple(name for part in telling for name in part.about), is_hopeless)

    def __and__(self, other: "Condition") -> "Condition":
        return all_of(self, other)

    def __or__(self, other: "Condition") -> "Condition":
        return any_of(self, other)

    def __invert__(self) -> "Condition":
        return Condition("not", {"of": [vars(self)]}, self.opposite)

    @property
    def opposite(self) -> str:
        """The clause that says that it does not hold."""
        if self.name not in COMBINATIONS:
            template = _OPPOSITES.get(self.name)
            text = template.format(**self.arguments) if template else f"it is not so that {self.text}"
            return _NONE.sub(r"none of the \1 is", text)
        parts = [Condition(**part) for part in self.arguments["of"]]
        if self.name == "not":
            return parts[0].text
        if self.name == "all" and len(parts) == 2 and parts[1].name == "time/before":
            return f"{parts[0].opposite} until {parts[1].opposite}"
        texts = (
            f"({each.opposite})" if _needs_brackets(each, self.name) and parts[1:] else each.opposite for each in parts
        )
        return (" or " if self.name == "all" else " and ").join(dict.fromkeys(texts))

    def __bool__(self) -> bool:
        raise TypeError("a condition has no truth by itself: give it to world.eventually, world.never or world.holds")


def all_of(*parts: Condition) -> Condition:
    return _joined("all", " and ", parts)


def any_of(*parts: Condition) -> Condition:
    return _joined("any", " or ", parts)


def _joined(name: str, word: str, parts: tuple[Condition, ...]) -> Condition:
    if not parts:
        raise ValueError(f"{name}_of() of no conditions would check nothing")
    texts = (f"({part.text})" if _needs_brackets(part, name) and len(parts) > 1 else part.text for part in parts)
    return Condition(name, {"of": [vars(part) for part in parts]}, word.join(texts))


def _needs_brackets(part: Condition, inside: str) -> bool:
    return part.name in ("all", "any") and part.name != inside and len(part.arguments["of"]) > 1


def condition(
    text: str, *, opposite: str = "", name: str = ""
) -> Callable[[Callable[Concatenate[View, P], Seen]], Callable[P, Condition]]:
    """Turns `f(view, **arguments) -> Seen` into `f(**arguments) -> Condition`.

    `text` is a clause such as "pod {name} is bound", filled in with the arguments, which have to be JSON. `opposite`
    is the clause for `~` and `never`. `name` is what a history stores. By default it is `FILE.FUNCTION`, which changes
    when either is renamed.
    """

    def register(function: Callable[Concatenate[View, P], Seen]) -> Callable[P, Condition]:
        stored = name or f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        if stored in COMBINATIONS or _place_of(_CONDITIONS.get(stored, function)) != _place_of(function):
            other = _place_of(_CONDITIONS[stored]) if stored in _CONDITIONS else "the kit"
            raise ValueError(
                f"The condition at {_place_of(function)} is stored as {stored!r}, which {other} has taken. "
                'Give it a name of its own: @condition(..., name="acme/...")'
            )
        _CONDITIONS[stored], _OPPOSITES[stored] = function, opposite
        signature = inspect.signature(function)

        def make(*args: P.args, **kwargs: P.kwargs) -> Condition:
            bound = signature.bind(None, *args, **kwargs)
            bound.apply_defaults()
            arguments = dict(list(bound.arguments.items())[1:])
            return Condition(stored, arguments, text.format(**arguments))

        make.__doc__ = function.__doc__
        return make

    return register


def _place_of(function: Callable[..., Seen]) -> str:
    """The same for a file that is imported twice."""
    code = inspect.unwrap(function).__code__
    return f"{Path(code.co_filename).resolve()}, line {code.co_firstlineno}"


@dataclass(frozen=True)
class Invariant:
    """A check of every change in every scenario. It returns None, or `seen(True, ...)` for a violation.

    `cannot_tell(...)` says that it could not look. Its requirement then cannot pass in that scenario.
    """

    requirement: str
    check: Callable[[View, Change], Seen | None]


def cannot_tell(why: str) -> Seen:
    return Seen(False, why, is_hopeless=True)


def invariant(requirement: str) -> Callable[[Callable[[View, Change], Seen | None]], Invariant]:
    """Makes a function an `Invariant`. It takes effect once an area lists it."""
    return lambda check: Invariant(requirement, check)


def invariants_in(module: ModuleType) -> list[Invariant]:
    return [each for each in vars(module).values() if isinstance(each, Invariant)]


@condition("{what} has not run out", opposite="{what} has run out", name="time/before")
def before(view: View, moment: float, what: str) -> Seen:
    """An entry is timed on arrival, so a write that is seen before a moment was certainly made before it."""
    left = moment - view.entry["at"]
    return seen(left > 0, f"{what} had at least {left:.1f} s to run" if left > 0 else f"{what} has run out")


@condition("the implementation runs into the fault ({what})", name="fault/struck")
def struck(view: View, fault: int, what: str, times: int = 1) -> Seen:
    count = max((entry["times"] for entry in view.notes("struck") if entry["fault"] == fault), default=0)
    return seen(count >= times, f"it has run into it {count} time(s)" if count else "it has made no such request")
