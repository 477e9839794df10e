"""The options that `gpuconform run`, the other commands and the pytest plugin share."""

import argparse
import dataclasses
import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from gpuconform_clusters.errors import BadInput

_FLAGS: dict[str, dict[str, Any]] = {
    "only": {"metavar": "IDS", "help": "the requirements to run, such as GANG-02,'SET-*'"},
    "out": {"metavar": "DIR", "default": "gpuconform-report", "help": "where the report goes (default: %(default)s)"},
    "cluster": {"choices": ("local", "kind", "existing"), "default": "local", "help": "default: %(default)s"},
    "context": {"metavar": "NAME", "help": "the kubeconfig context, for --cluster existing"},
    "seed": {"type": int, "metavar": "N", "default": 0, "help": "seeds random choices; any but 0 shuffles the order"},
    "keep": {"action": "store_true", "help": "leave the kind cluster for the next run"},
    "nvml": {"choices": ("fake", "real"), "default": "fake", "help": "real uses real cards (default: %(default)s)"},
}
OWN_TARGET = "gpuconform.toml"
TARGET_HELP = f"a file or a bundled name (default: ./{OWN_TARGET} if it is there, else reference)"


def default_target() -> str:
    return OWN_TARGET if os.path.lexists(OWN_TARGET) else "reference"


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
    workers: int | None = None
    """As `-n` gave it."""
    scenarios: tuple[str, ...] = ()

    @staticmethod
    def declare_target(parser: argparse.ArgumentParser) -> None:
        parser.add_argument("target", nargs="?", help=TARGET_HELP)

    @staticmethod
    def declare(add: Callable[..., object], *, without: tuple[str, ...] = ()) -> None:
        """`add` is argparse's `add_argument` or pytest's `addoption`."""
        for name, settings in _FLAGS.items():
            if name not in without:
                add(f"--{name}", dest=f"gpuconform_{name}", **settings)

    @classmethod
    def parsed(cls, values: argparse.Namespace, target: str | None) -> Self:
        given = {
            name: getattr(values, f"gpuconform_{name}") for name in _FLAGS if hasattr(values, f"gpuconform_{name}")
        }
        target, scenarios = default_target() if target is None else target, tuple(getattr(values, "scenarios", ()))
        for text in map(str, (target, *scenarios, *given.values(), Path.cwd())):
            try:
                text.encode()
            except UnicodeEncodeError:
                raise BadInput(f"{os.fsencode(text)!r}: is not UTF-8, so no report could name it. Rename it") from None
        workers = getattr(values, "workers", getattr(values, "numprocesses", None))
        given["out"] = Path(given["out"]).absolute()
        return cls(target=target, workers=workers, scenarios=scenarios, **given)

    def flags(self, *names: str) -> list[str]:
        """These options as arguments, where they are not at their defaults."""
        changed = {
            name: getattr(self, name) for name in names or _FLAGS if getattr(self, name) != getattr(Options, name)
        }
        return [f"--{name}" if value is True else f"--{name}={value}" for name, value in changed.items()]

    def repeat(self, command: str, *more: str) -> str:
        """The command line that runs something again."""
        target = f"./{self.target}" if self.target.startswith("-") else self.target
        out = self.out.relative_to(Path.cwd()) if self.out.is_relative_to(Path.cwd()) else self.out
        flags = dataclasses.replace(self, out=out).flags("cluster", "context", "nvml", "seed", "out")
        workers = [] if self.workers is None else ["-n", str(self.workers)]
        return shlex.join(["gpuconform", command, target, *more, *flags, *workers])

    def heading(self, name: str, workers: int) -> str:
        source = "" if self.target == name else f" ({self.target})"
        return f"Testing {name}{source} on the {self.cluster} cluster, with {workers} worker(s)."
