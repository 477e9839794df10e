"""An implementation that the kit runs as child processes, each with its own identity and log."""

import functools
import os
import re
import shlex
import socket
import ssl
import threading
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import urllib3

from gpuconform_clusters import environment, interrupts
from gpuconform_clusters.api import ignoring
from gpuconform_clusters.base import Caller, Cluster, Doorway, Implementation, write_kubeconfig
from gpuconform_clusters.children import Child
from gpuconform_clusters.errors import CannotStage, StartError
from gpuconform_clusters.kinds import CLUSTER_ROLE_BINDING, NAMESPACE, SERVICE_ACCOUNT
from gpuconform_clusters.logs import LogLine
from gpuconform_clusters.network import PrivateNetwork
from gpuconform_clusters.node_roles import NODE_ROLES
from gpuconform_clusters.pki import make_tls
from gpuconform_clusters.placeholders import Placeholders, check, expand, variables_in
from gpuconform_clusters.redaction import SECRETS

_ACCOUNTS = "gpuconform-processes"
_REPLICA = "replica"


@dataclass(frozen=True, eq=False)
class Program:
    name: str
    role: str
    command: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    ready: str | None = None


def why_not_startable(program: Program, folder: Path) -> str:
    """As far as that is known with no cluster. A program that the kit supplies always is."""
    first, supplied = program.command[0], list[str]()

    def filled(text: str) -> str:
        return expand(text, lambda name: check(f"{{{name}}}", folder) if name.startswith("package:") else note(name))

    def note(name: str) -> str:
        supplied.append(name)
        return ""

    name, search = filled(first), filled(program.env.get("PATH", "")) or environment.search_path()
    places = [folder / name] if "/" in name else [folder / each / name for each in search.split(os.pathsep)]
    if supplied or any(each.is_file() and os.access(each, os.X_OK) for each in places):
        script = program.command[1] if first == "{python}" and program.command[1:] else ""
        if not re.fullmatch(r"[^-{$][^{$]*", script) or (folder / script).exists():
            return ""
        first, cause = script, "No such file or directory. Put it there"
    elif not name:
        cause = "The name is empty. Name a program"
    elif any(map(os.path.exists, places)):
        cause = "Permission denied. It has to be a file that may be executed"
    elif " " in name:
        cause = "No such program. Give each argument as a string of its own"
    else:
        cause = "No such file or directory. Build it" if "/" in name else "No such file on PATH. Install it"
    source = " and ".join(f"the variable {each}" for each in variables_in(first)) or "its `command`"
    place = "" if name.startswith("/") and variables_in(first) else f" (in {folder})"
    return f"{program.name} could not be started: {first}: {cause}, or mend {source}{place}"


class Processes(Implementation):
    def __init__(
        self,
        cluster: Cluster,
        programs: Sequence[Program],
        placeholders: Placeholders,
        timeout: float,
        make_network: Callable[[], PrivateNetwork] | None = None,
    ) -> None:
        """With `make_network`, they all run in the one that it returns when the first is started."""
        self._make_network = make_network
        self._network: PrivateNetwork | None = None
        self.programs = programs
        self._timeout = timeout
        self.endpoint = (cluster.api.server, cluster.ca)
        """The address and authority in the kubeconfig of each process that starts from now on."""
        self._cluster = cluster
        self._placeholders = placeholders
        self._tokens: dict[Caller, str] = {}
        self._running: dict[tuple[Program, str], Child] = {}  # by program and copy: "", a replica, or a node's name
        self._ended: list[Child] = []
        self._lock = threading.RLock()  # a fault may kill a process from the proxy's thread

    def start(self) -> None:
        for program in self.programs:
            if program.role not in NODE_ROLES:
                self._start(program, "")

    def stop(self) -> None:
        self._stop(list(self._running))

    def close(self) -> None:
        self.stop()
        if self._network:
            self._network.close()

    def stop_role(self, role: str) -> None:
        self._of_role(role)
        self._stop([key for key in list(self._running) if key[0].role == role and key[1] != _REPLICA])

    def start_role(self, role: str) -> None:
        for program in self._of_role(role):
            self._start(program, "")

    def add_replica(self, role: str) -> list[str]:
        for program in self._of_role(role):
            self._start(program, _REPLICA)
        return [_caller(program, _REPLICA).name for program in self._of_role(role)]

    def process_names(self, role: str) -> list[str]:
        return [program.name for program in self._of_role(role)]

    def start_on_node(
        self, role: str, node: str, own: Mapping[str, str], env: Mapping[str, str], prefix: Sequence[str] = ()
    ) -> None:
        """Runs a role for one node until the scenario ends. `own` fills placeholders, and `prefix` goes first."""
        for program in self._of_role(role):
            self._start(program, node, {"node": node, **own}, {"NODE_NAME": node, **env}, prefix)

    def stop_on_node(self, role: str, node: str) -> None:
        self._stop([key for key in list(self._running) if (key[0].role, key[1]) == (role, node)])

    def end_scenario(self) -> None:
        self._stop([key for key in list(self._running) if key[1]])
        self._ended.clear()

    def command_line(self, program: Program) -> str:
        """What starts it by hand, in a shell, as the kit would."""
        kubeconfig = str(self._kubeconfig(_caller(program, "")))
        word = functools.partial(self._placeholders.for_a_shell, own={"kubeconfig": kubeconfig})
        env = [
            f"{shlex.quote(name)}={word(value)}"
            for name, value in {"KUBECONFIG": "{kubeconfig}", **program.env}.items()
        ]
        return " ".join(
            ["cd", shlex.quote(str(self._placeholders.folder)), "&& env", *env, *map(word, program.command)]
        )

    def children(self) -> list[Child]:
        return list(self._running.values())

    def doorway(self) -> Doorway:
        return Doorway(make_tls(self._cluster.workspace.folder / "proxy")) if self.programs else super().doorway()

    def use_proxy(self, endpoint: tuple[str, Path] | None) -> None:
        self.endpoint = endpoint or (self._cluster.api.server, self._cluster.ca)

    def caller_of(self, headers: Mapping[str, str]) -> Caller | None:
        token = headers.get("authorization", "").removeprefix("Bearer ")
        return next((caller for caller, own in list(self._tokens.items()) if own == token), None)

    def crashed(self) -> str | None:
        if self._network:
            self._network.check()
        return next(filter(None, (child.crashed() for child in self.children())), None)

    def log(self, since: float) -> list[LogLine]:
        children = (*self._ended, *self.children())
        return sorted((line for child in children for line in list(child.lines) if line.at >= since), key=_time_of)

    def _of_role(self, role: str) -> list[Program]:
        programs = [program for program in self.programs if program.role == role]
        if not programs:
            raise CannotStage(f"The target has no process of role {role}.")
        return programs

    def _stop(self, keys: list[tuple[Program, str]]) -> None:
        with self._lock:
            for key in reversed(keys):
                if child := self._running.pop(key, None):
                    child.stop()
                    self._ended.append(child)

    def _start(
        self,
        program: Program,
        copy: str,
        own: Mapping[str, str] = {},
        extra_env: Mapping[str, str] = {},
        prefix: Sequence[str] = (),
    ) -> None:
        with self._lock:
            if (program, copy) in self._running:
                return
            kubeconfig = self._kubeconfig(_caller(program, copy))
            values = {**own, "copy": copy, "kubeconfig": str(kubeconfig)}
            env = {name: self._placeholders.expand(value, values) for name, value in program.env.items()}
            for name, value in env.items():
                if value == program.env[name]:
                    SECRETS.add_setting(name, value)
            libraries = os.pathsep.join(filter(None, (each.get("LD_LIBRARY_PATH") for each in (extra_env, env))))
            env = {
                **environment.for_process(self._cluster.workspace.folder, f"of-{program.name}", kubeconfig),
                **extra_env,
                **env,
                **({"LD_LIBRARY_PATH": libraries} if libraries else {}),
            }
            command = [
                *self._way_into_network(),
                *prefix,
                *(self._placeholders.expand(part, values) for part in program.command),
            ]
            name = f"{program.name}-{copy}" if copy else program.name
            child = Child(self._cluster.workspace, name, command, cwd=self._placeholders.folder, env=env)
            self._running[program, copy] = child
        if program.ready:
            url = self._placeholders.expand(program.ready, values)
            wait_until_ready(self._cluster, child, url, self._timeout, self._network)

    def _way_into_network(self) -> list[str]:
        if self._make_network is None:
            return []
        self._network = self._network or self._make_network()
        self._network.let_out(self.endpoint[0])
        return self._network.prefix

    def _kubeconfig(self, caller: Caller) -> Path:
        workspace = self._cluster.workspace
        if caller not in self._tokens:
            self._tokens[caller] = self._new_identity(caller.name)
        server, ca = self.endpoint
        path = workspace.folder / f"{caller.name}.kubeconfig"
        # Written aside and moved, because the plugins of other nodes may be reading it.
        fresh = write_kubeconfig(path.with_suffix(".new"), server=server, ca=ca, token=self._tokens[caller])
        return fresh.replace(path)

    def _new_identity(self, name: str) -> str:
        api, group = self._cluster.api, "rbac.authorization.k8s.io"
        account = SERVICE_ACCOUNT.new(name, _ACCOUNTS)
        binding = CLUSTER_ROLE_BINDING.new(
            _ACCOUNTS,
            roleRef={"apiGroup": group, "kind": "ClusterRole", "name": "cluster-admin"},
            subjects=[{"apiGroup": group, "kind": "Group", "name": f"system:serviceaccounts:{_ACCOUNTS}"}],
        )
        for obj in (NAMESPACE.new(_ACCOUNTS), binding, account):
            with ignoring(409):
                api.create(obj)
        request = {"spec": {"expirationSeconds": 7 * 86400}}
        return str(api.request("POST", api.path_of(account, "token"), request)["status"]["token"])


def _caller(program: Program, copy: str) -> Caller:
    return Caller(program.role, f"{program.name}-{copy}" if copy == _REPLICA else program.name)


def _time_of(line: LogLine) -> float:
    return line.at


def wait_until_ready(
    cluster: Cluster, child: Child, url: str, timeout: float, network: PrivateNetwork | None = None
) -> None:
    deadline = time.monotonic() + timeout
    while not ((reachable := network.way_in(url) if network else url) and answers(reachable)):
        interrupts.check()
        if problem := cluster.trouble() or child.crashed():
            raise StartError(problem)
        if time.monotonic() > deadline:
            raise StartError(f"{child.name} was not ready at {url} after {timeout:g} s. {child.tail()}")
        time.sleep(0.05)


def answers(url: str) -> bool:
    """Whether `tcp://` accepts a connection, or `http(s)://` answers with success. Nothing secret is sent."""
    parts = urlsplit(url)
    try:
        if parts.scheme == "tcp":
            socket.create_connection((parts.hostname, parts.port or 0), timeout=2).close()
            return True
        with warnings.catch_warnings(action="ignore"), urllib3.PoolManager(cert_reqs=ssl.CERT_NONE) as pool:
            return pool.request("GET", url, timeout=2, retries=False).status < 400
    except (OSError, urllib3.exceptions.HTTPError):
        return False
