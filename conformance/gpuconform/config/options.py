"""The options that `gpuconform run`, the other commands and the pytest plugin share."""

import argparse
import dataclasses
import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from gpuconform.config.shard import Shard
from gpuconform_clusters.errors import BadInput

MOST_ROUNDS = 1000


def _rounds(text: str) -> int:
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MOST_ROUNDS):
        raise argparse.ArgumentTypeError(f"{text[:20]!r} is not a number from 1 to {MOST_ROUNDS}")
    return int(text)


def _shard(text: str) -> str:
    return str(Shard.parse(text or "none"))


_FLAGS: dict[str, dict[str, Any]] = {
    "only": {"metavar": "IDS", "help": "the requirements to run, such as GANG-02,'SET-*'"},
    "out": {"metavar": "DIR", "default": "gpuconform-report", "help": "where the report goes (default: %(default)s)"},
    "cluster": {"choices": ("local", "kind", "existing"), "help": "default: local, or kind for a target of pods alone"},
    "context": {"metavar": "NAME", "help": "the kubeconfig context, for --cluster existing"},
    "seed": {"type": int, "metavar": "N", "default": 0, "help": "seeds random choices; any but 0 shuffles the order"},
    "keep": {"action": "store_true", "help": "leave the kind cluster for the next run"},
    "nvml": {"choices": ("fake", "real"), "default": "fake", "help": "real uses real cards (default: %(default)s)"},
}
_SHARD: dict[str, dict[str, Any]] = {
    "shard": {"type": _shard, "metavar": "K/N", "help": "run the Kth of N parts, which `gpuconform merge` joins"}
}
"""For some commands, and under this name for pytest too."""
_MANY: dict[str, Any] = {"action": "append", "default": []}
_COMMAND_FLAGS: dict[str, dict[str, Any]] = {
    "settings": {**_MANY, "metavar": "KEY=VALUE", "help": "replaces a timing or features, as timing.deadline=1h"},
    "attach": {"action": "store_true", "help": "use the cluster that `gpuconform up` keeps"},
    "external": {**_MANY, "metavar": "ROLE", "help": "with --attach: you run this role yourself"},
    "pause": {"action": "store_true", "help": "hold the cluster as it is at a failure"},
    "rounds": {"type": _rounds, "default": 1, "metavar": "N", "help": "run each scenario so many times"},
    "progress": {"default": "", "help": argparse.SUPPRESS},
}
"""Only for the kit's own commands. pytest gets them under a prefix, so that they clash with no project's options."""
_SPELLINGS = {"settings": "set", "rounds": "repeat"}
_PREFIX = "gpuconform-"
_REPEATED = ("cluster", "context", "nvml", "seed", "out", "settings", "attach", "external", "rounds")
OWN_TARGET = "gpuconform.toml"
TARGET_HELP = f"a file or a bundled name (default: ./{OWN_TARGET} if it is there, else reference)"


def default_target() -> str:
    return OWN_TARGET if os.path.lexists(OWN_TARGET) else "reference"


def _cluster_for(target: str, given: str | None) -> str:
    from gpuconform.config.load import runs_only_on_kind  # not for every start of pytest

    if given in (None, "local") and runs_only_on_kind(target):
        if given:
            raise BadInput(f"--cluster local: {target} has only pods, and `local` runs no containers. Drop the flag")
        return "kind"
    return given or "local"


@dataclasses.dataclass(frozen=True)
class Options:
    target: str = "reference"
    only: str | None = None
    out: Path = Path("gpuconform-report")
    cluster: str = "local"
    context: str | None = None
    seed: int = 0
    keep: bool = False
    nvml: str = "fake"
    settings: tuple[str, ...] = ()
    attach: bool = False
    external: tuple[str, ...] = ()
    pause: bool = False
    rounds: int = 1
    shard: str = ""
    progress: str = ""
    """A folder in which each worker says what it waits for."""
    workers: int | None = None
    """As `-n` gave it."""
    scenarios: tuple[str, ...] = ()
    is_benchmark: bool = False

    @staticmethod
    def declare_target(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("target", nargs="?", help=TARGET_HELP)

    @staticmethod
    def declare(add: Callable[..., object], *more: str, without: tuple[str, ...] = ()) -> None:
        """`add` is argparse's `add_argument`. `more` are the fields of the further options that the command takes."""
        for name, settings in (_FLAGS | {name: (_SHARD | _COMMAND_FLAGS)[name] for name in more}).items():
            if name not in without:
                add(f"--{_SPELLINGS.get(name, name)}", dest=f"gpuconform_{name}", **settings)

    @staticmethod
    def declare_for_pytest(add: Callable[..., object]) -> None:
        Options.declare(add, "shard")
        for name, settings in _COMMAND_FLAGS.items():
            add(f"--{_PREFIX}{name}", dest=f"gpuconform_{name}", **settings | {"help": argparse.SUPPRESS})

    @classmethod
    def parsed(cls, values: argparse.Namespace, target: str | None, *, starts_it: bool = True) -> Self:
        """Unless the command `starts_it`, a target of pods alone may be on `local`, for its user to run there."""
        given: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name in _FLAGS | _SHARD | _COMMAND_FLAGS
            if (value := getattr(values, f"gpuconform_{name}", None)) is not None
        }
        target, scenarios = default_target() if target is None else target, tuple(getattr(values, "scenarios", ()))
        for text in map(str, (target, *scenarios, *given.values(), *given.get("settings", ()), Path.cwd())):
            try:
                text.encode()
            except UnicodeEncodeError:
                raise BadInput(f"{os.fsencode(text)!r}: is not UTF-8, so no report could name it. Rename it") from None
        workers = getattr(values, "workers", getattr(values, "numprocesses", None))
        is_yours = given.get("external") or (given.get("cluster") and not starts_it)
        if hasattr(values, "gpuconform_cluster") and not is_yours:
            given["cluster"] = _cluster_for(target, given.get("cluster"))
        given["out"] = Path(given.get("out", cls.out)).absolute()
        return cls(target=target, workers=workers, scenarios=scenarios, **given)

    @property
    def has_one_worker(self) -> bool:
        return self.cluster != "local" or self.attach or self.pause

    def flags(self, *names: str) -> list[str]:
        """These options as arguments, where they are not at their defaults."""
        return [word for name in names for word in self._words(name, _SPELLINGS.get(name, name))]

    def flags_for_pytest(self) -> list[str]:
        prefixed = (word for name in _COMMAND_FLAGS for word in self._words(name, _PREFIX + name))
        return [*self.flags(*_FLAGS, *_SHARD), *prefixed]

    def _words(self, name: str, flag: str) -> list[str]:
        if (value := getattr(self, name)) == getattr(Options, name):
            return []
        values = value if isinstance(value, tuple) else (value,)
        return [f"--{flag}" if each is True else f"--{flag}={each}" for each in values]

    def repeat(self, command: str, *more: str) -> str:
        """The command line that runs something again."""
        out = self.out.relative_to(Path.cwd()) if self.out.is_relative_to(Path.cwd()) else self.out
        flags = dataclasses.replace(self, out=out).flags(*_REPEATED)
        workers = [] if self.workers is None else ["-n", str(self.workers)]
        return shlex.join(["gpuconform", command, self.target_word, *more, *flags, *workers])

    @property
    def target_word(self) -> str:
        return f"./{self.target}" if self.target.startswith("-") else self.target

    def heading(self, name: str, workers: int, *, may_grow: bool = False) -> str:
        source = "" if self.target == name else f" ({self.target})"
        cluster = "cluster of `up`" if self.attach else f"{self.cluster} cluster"
        wait = " Setting it up takes a minute or more." * (self.cluster == "kind" and not self.attach)
        part = f" This is shard {self.shard}." * bool(self.shard)
        more = ", and more while the cores are idle" * may_grow
        return f"Testing {name}{source} on the {cluster}, with {workers} worker(s){more}.{part}{wait}"
