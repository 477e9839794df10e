"""A private network for a target's processes. It has loopback alone, so no port of theirs is open to anybody else.

They reach the API server and one another. The kit reaches their `ready` URLs, and the API server their `services`.
"""

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Iterable
from urllib.parse import urlsplit

from gpuconform_clusters import bridge
from gpuconform_clusters.children import EXIT_SECONDS, Workspace
from gpuconform_clusters.errors import StartError

_AS_A_USER = ("unshare", "--user", "--map-root-user")
_ADVICE = "On Ubuntu, `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0` allows it"


class PrivateNetwork:
    def __init__(self, workspace: Workspace, served: Iterable[int] = ()) -> None:
        """`served` are ports that have the same number outside. Raises StartError."""
        self._workspace = workspace
        self._asking = threading.Lock()
        self._ways_in: dict[int, int] = {}
        self._ways_out: set[int] = set()
        problem = self._hold(()) if os.geteuid() == 0 else "not root"  # root in a container may be refused too
        if problem := problem and self._hold(_AS_A_USER):
            raise StartError(
                f"private-network: this machine allows no network namespace ({problem}), and the target's processes "
                f"are not started without one. {_ADVICE}."
            )
        for port in served:
            self._need("in", port, port)

    def let_out(self, url: str) -> None:
        """The processes can reach this address on loopback."""
        if (port := urlsplit(url).port or 443) not in self._ways_out:
            self._need("out", port, port)
            self._ways_out.add(port)

    def way_in(self, url: str) -> str:
        """The URL by which the kit reaches one inside. Empty while nothing listens there."""
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
        if self._ask("knock", port):
            return ""
        if port not in self._ways_in:
            self._ways_in[port] = self._workspace.free_port()
            self._need("in", self._ways_in[port], port)
        return parts._replace(netloc=f"127.0.0.1:{self._ways_in[port]}").geturl()

    def check(self) -> None:
        """Without its bridge no process reaches the API server, which is then nobody's fault but the kit's."""
        if self._bridge.poll() is not None:
            self._workspace.lost_pipe = "The kit's own bridge to the private network has ended."

    def close(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._bridge.communicate(timeout=EXIT_SECONDS)

    def _hold(self, launcher: tuple[str, ...]) -> str:
        """Returns what went wrong."""
        try:
            self._bridge = subprocess.Popen(
                [*launcher, sys.executable, "-I", "-S", bridge.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={"PATH": os.environ.get("PATH", os.defpath), **self._workspace.mark},
                text=True,
                start_new_session=True,
            )
        except OSError as error:
            return f"cannot run unshare: {error.strerror}"
        assert self._bridge.stdout
        if not (thread := self._bridge.stdout.readline().strip()).isdecimal():
            self.close()
            return thread or "no cause is given"
        spaces = f"/proc/{self._bridge.pid}/task/{thread}/ns"
        user = [f"--user={spaces}/user", "--preserve-credentials"] if launcher else []
        self.prefix = ["nsenter", *user, f"--net={spaces}/net", "--"]
        """The words to put before a command. It keeps the process id that was started."""
        return ""

    def _need(self, verb: str, outer: int, inner: int) -> None:
        if problem := self._ask(verb, outer, inner):
            raise StartError(f"private-network: port {inner} cannot be carried {verb}: {problem}")

    def _ask(self, *words: object) -> str:
        assert self._bridge.stdin
        assert self._bridge.stdout
        with self._asking, contextlib.suppress(OSError):
            print(*words, file=self._bridge.stdin, flush=True)
            if answer := self._bridge.stdout.readline():
                return str(answer.strip())
        return "the kit's own bridge has ended"
