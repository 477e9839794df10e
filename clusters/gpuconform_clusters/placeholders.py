"""Fills in `{placeholders}` and `${VARIABLES}`, so that one target file serves every worker."""

import base64
import functools
import importlib.util
import os
import re
import shlex
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from gpuconform_clusters.base import Cluster
from gpuconform_clusters.binaries import find_companion
from gpuconform_clusters.documents import MAX_MANIFEST_BYTES, read_text
from gpuconform_clusters.errors import BadInput, nearest
from gpuconform_clusters.node_roles import NODE_ROLES
from gpuconform_clusters.pki import Tls, make_tls, read_tls, write_private
from gpuconform_clusters.redaction import SECRETS

_PATTERN = re.compile(r"\$\$\{|\$\{(?P<variable>\w+)\}|(?<![{$])\{(?P<name>[a-z][\w.-]*(?::[^{}\n\"']+)?)\}")
_OF_A_NODE = dict.fromkeys(name for role in NODE_ROLES.values() for name in role.placeholders)
_NAMES = (
    *("kubeconfig", "python", "kube-scheduler", "feature-gates", "scratch"),
    *("port.NAME", "template:FILE", "package:NAME"),
    *_OF_A_NODE,
    *("tls.cert", "tls.key", "tls.ca", "tls.dir", "tls.ca-bundle"),
)


def _is_known(name: str) -> bool:
    return name in _NAMES or name.startswith(("port.", "template:", "package:"))


def _variable(name: str) -> str:
    if name not in os.environ:
        raise BadInput(f"the environment variable {name} is not set")
    SECRETS.add_variable(name, os.environ[name])
    return os.environ[name]


def variables_in(text: str) -> list[str]:
    return [match["variable"] for match in _PATTERN.finditer(text) if match["variable"]]


def expand(
    text: str,
    value_of: Callable[[str], str],
    *,
    in_file: bool = False,
    variable_of: Callable[[str], str] = _variable,
    for_files: Collection[str] = (),
) -> str:
    """One pass, so a value is never expanded again.

    A file has braces and dollars of its own, which are left alone, but for the variables `for_files`.
    """

    def replace(match: re.Match[str]) -> str:
        name, variable = match["name"], match["variable"]
        if name and _is_known(name):
            return value_of(name)
        if (in_file and variable not in for_files) or (name and ":" in name):
            return match[0]
        if name:
            raise BadInput(f"unknown placeholder {{{name}}}; {nearest(name, _NAMES)}")
        if not variable:
            return "${"
        if variable == "KUBECONFIG":  # the program's own, as a shell would give it, and never the user's
            return value_of("kubeconfig")
        return variable_of(variable)

    return _PATTERN.sub(replace, text)


def check(text: str, folder: Path, *, role: str = "", in_file: bool = False) -> str:
    """Expands a text with made-up values, to find what is wrong with it before any cluster starts."""

    def made_up(name: str, within: tuple[str, ...] = ()) -> str:
        takers = [each for each, node_role in NODE_ROLES.items() if name in node_role.placeholders]
        if takers and role not in takers and not (in_file or within):
            raise BadInput(f"{{{name}}} is only for a process of role {' or '.join(takers)}")
        if name in within:
            raise BadInput(f"{{{name}}} contains itself")
        if name.startswith("template:"):
            expand(_template(folder, name), lambda inner: made_up(inner, (*within, name)), in_file=True)
        if name.startswith("package:"):
            return _package(name)
        return "1" if name.startswith("port.") else "x"

    return expand(text, made_up, in_file=in_file)


def _template(folder: Path, name: str) -> str:
    return read_text(folder / name.removeprefix("template:"), MAX_MANIFEST_BYTES)


def _package(name: str) -> str:
    """The folder of an installed Python package, which is not imported."""
    package = name.removeprefix("package:")
    spec = importlib.util.find_spec(package) if package.isidentifier() else None
    if not (spec and spec.submodule_search_locations):
        raise BadInput(f"{{{name}}}: no top-level Python package of that name is installed")
    return next(iter(spec.submodule_search_locations))


class Placeholders:
    """The values for one worker. Ports and certificates are made when first named, and then stay."""

    def __init__(
        self, cluster: Cluster, folder: Path, hosts: Sequence[str] = (), for_files: Collection[str] = ()
    ) -> None:
        """The certificate is for loopback and `hosts`. Of the variables, only `for_files` are filled into files."""
        self._for_files = for_files
        self.folder = folder
        self._cluster = cluster
        self._workspace = cluster.workspace
        self._hosts = hosts
        self._rendered = 0

    @functools.cached_property
    def tls(self) -> Tls:
        return read_tls(self._cluster.home / "tls") or make_tls(self._cluster.home / "tls", self._hosts)

    def expand(self, text: str, own: Mapping[str, str] = {}, *, in_file: bool = False) -> str:
        """`own` has what differs between processes. Those with another `copy` in it get other ports."""
        return expand(
            text, lambda name: own.get(name) or self._value(name, own), in_file=in_file, for_files=self._for_files
        )

    def for_a_shell(self, text: str, own: Mapping[str, str]) -> str:
        """As one quoted word. A variable stays one, so that its value is not shown."""
        marked = expand(text, lambda name: own.get(name) or self._value(name, own), variable_of="\0{}\0".format)
        parts = (f'"${{{part}}}"' if n % 2 else part and shlex.quote(part) for n, part in enumerate(marked.split("\0")))
        return "".join(parts) or "''"

    def private_file(self, name: str, content: bytes) -> Path:
        self._rendered += 1
        return write_private(self._private("templates") / f"{self._rendered}-{name}", content)

    def _value(self, name: str, own: Mapping[str, str]) -> str:
        if name.startswith("port."):
            key, ports = f"{name} {own.get('copy', '')}", self._cluster.ports
            if key not in ports:
                ports[key] = self._workspace.free_port()
            return str(ports[key])
        if name.startswith("template:"):
            text = self.expand(_template(self.folder, name), own, in_file=True)
            return str(self.private_file(Path(name.partition(":")[2]).name, text.encode()))
        if name.startswith("package:"):
            return _package(name)
        values: dict[str, Callable[[], object]] = {
            "kubeconfig": lambda: self._cluster.kubeconfig,
            "python": lambda: sys.executable,
            "kube-scheduler": lambda: find_companion("kube-scheduler", self._cluster.version()),
            "feature-gates": lambda: ",".join(
                f"{gate}={str(on).lower()}" for gate, on in self._cluster.settings.feature_gates.items()
            ),
            "scratch": lambda: self._private(f"scratch{own.get('copy', '')}"),
            "tls.cert": lambda: self.tls.cert,
            "tls.key": lambda: self.tls.key,
            "tls.ca": lambda: self.tls.ca,
            "tls.dir": lambda: self.tls.ca.parent,
            "tls.ca-bundle": lambda: base64.b64encode(self.tls.ca.read_bytes()).decode(),
        }
        return str(values[name]()) if name in values else f"{{{name}}}"

    def _private(self, name: str) -> Path:
        path = self._workspace.folder / name
        path.mkdir(exist_ok=True)
        return path
