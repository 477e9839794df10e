"""The options that `gpuconform run`, the other commands and the pytest plugin share."""

import argparse
import dataclasses
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

_FLAGS: dict[str, dict[str, Any]] = {
    "only": {"metavar": "IDS", "help": "the requirements to run, such as GANG-02,'SET-*'"},
    "out": {"metavar": "DIR", "default": "gpuconform-report", "help": "where the report goes (default: %(default)s)"},
    "cluster": {"choices": ("local", "kind", "existing"), "default": "local", "help": "default: %(default)s"},
    "context": {"metavar": "NAME", "help": "the kubeconfig context, for --cluster existing"},
    "seed": {"type": int, "metavar": "N", "default": 0, "help": "seeds random choices; any but 0 shuffles the order"},
    "keep": {"action": "store_true", "help": "leave the kind cluster for the next run"},
    "nvml": {"choices": ("fake", "real"), "default": "fake", "help": "real uses real cards (default: %(default)s)"},
}
FLAG_NAMES = tuple(f"--{name}" for name in _FLAGS)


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

    @staticmethod
    def declare(add: Callable[..., object], *, without: tuple[str, ...] = ()) -> None:
        """`add` is argparse's `add_argument` or pytest's `addoption`."""
        for name, settings in _FLAGS.items():
            if name not in without:
                add(f"--{name}", dest=f"gpuconform_{name}", **settings)

    @classmethod
    def parsed(cls, values: argparse.Namespace, target: str) -> Self:
        given = {
            name: getattr(values, f"gpuconform_{name}") for name in _FLAGS if hasattr(values, f"gpuconform_{name}")
        }
        return cls(target=target, **{**given, "out": Path(given["out"]).absolute()})

    def flags(self, *names: str) -> list[str]:
        """These options as arguments, where they are not at their defaults."""
        changed = {
            name: getattr(self, name) for name in names or _FLAGS if getattr(self, name) != getattr(Options, name)
        }
        return [f"--{name}" if value is True else f"--{name}={value}" for name, value in changed.items()]

    def repeat(self, command: str, *more: str) -> str:
        """The command line that runs something again."""
        target = f"./{self.target}" if self.target.startswith("-") else self.target
        return shlex.join(["gpuconform", command, target, *more, *self.flags("cluster", "context", "nvml", "seed")])
