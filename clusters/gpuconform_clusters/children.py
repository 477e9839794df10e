"""Child processes that cannot outlive the run, with a private folder, free ports, and logs that hold no credential."""

import collections
import contextlib
import ctypes
import os
import random
import re
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gpuconform_clusters import janitor
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.outputs import own

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|(^|_)KEY($|_)|APIKEY", re.IGNORECASE)
_SECRET_SHAPE = re.compile(r"eyJ[\w-]{8,}\.[\w-]+\.[\w-]+|(?<=Bearer )[\w.~+/=-]{8,}|(?<=://)[^\s/:@]+:[^\s/@]+(?=@)")
_MARK = "GPUCONFORM_OWNER"


def die_with_parent() -> None:
    """For a worker, whose janitor would otherwise wait for it after the run itself was killed."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG


class LogLine(NamedTuple):
    at: float  # time.time()
    process: str
    text: str


class Redactor:
    """Takes credentials out of text: those that it was told of, and anything shaped like one."""

    def __init__(self) -> None:
        self._values: frozenset[str] = frozenset()
        self.add_environment(os.environ)

    def add(self, *values: str) -> None:
        self._values |= {line for value in values for line in value.splitlines() if len(line) >= 6}

    def add_environment(self, env: Mapping[str, str]) -> None:
        self.add(*(value for name, value in env.items() if _SECRET_NAME.search(name) and not value.startswith("/")))

    def __call__(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, "[redacted]")
        return _SECRET_SHAPE.sub("[redacted]", text)


class Workspace:
    """Owns one worker's private folder, ports and processes."""

    def __init__(self, logs: Path) -> None:
        self.logs = logs
        self.redact = Redactor()
        short = len(tempfile.gettempdir()) < 30  # the path of a Unix socket has at most 107 bytes
        self.folder = Path(tempfile.mkdtemp(prefix="gpuconform-", dir=None if short else "/tmp"))
        self.mark = {_MARK: secrets.token_hex(8)}
        self._reservations: list[socket.socket] = []
        self._janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", janitor.__file__, str(self.folder), f"{_MARK}={self.mark[_MARK]}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env={name: value for name, value in os.environ.items() if name != _MARK},
            bufsize=0,
            start_new_session=True,
        )

    def free_port(self) -> int:
        """A loopback port below the range of outgoing connections, which no other worker or run will pick."""
        while True:
            port = random.SystemRandom().randrange(20000, 32000)
            reservation = socket.socket(socket.AF_UNIX)
            try:
                reservation.bind(f"\0gpuconform-port-{port}")
                with socket.socket() as trial:
                    trial.bind(("127.0.0.1", port))
            except OSError:
                reservation.close()
                continue
            self._reservations.append(reservation)
            return port

    def tell_janitor(self, line: str) -> None:
        assert self._janitor.stdin
        with contextlib.suppress(ValueError, OSError):
            self._janitor.stdin.write(f"{line}\n".encode())

    def close(self) -> None:
        self._janitor.communicate()
        for reservation in self._reservations:
            reservation.close()


class Child:
    """A process in a group of its own. Its output goes to `NAME.log` in the workspace's log folder."""

    def __init__(
        self, workspace: Workspace, name: str, command: Sequence[str], *, cwd: Path, env: Mapping[str, str] = {}
    ) -> None:
        self.name = name
        self.lines: collections.deque[LogLine] = collections.deque(maxlen=2000)
        self._workspace = workspace
        self._stopped = False
        workspace.redact.add_environment(env)
        self._log = own(workspace.logs / f"{name}.log")
        try:
            self._process = subprocess.Popen(
                command,
                cwd=cwd,
                env={**os.environ, **env, **workspace.mark},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise StartError(f"{name} could not be started: {command[0]}: {cause} (in {cwd})") from None
        self.pid = self._process.pid
        workspace.tell_janitor(f"+{self.pid}")
        self._reader = threading.Thread(target=self._read, name=f"log of {name}", daemon=True)
        self._reader.start()

    def _read(self) -> None:
        output = self._process.stdout
        assert output
        with output, self._log.open("a", buffering=1, encoding="utf-8") as log:
            while raw := output.readline(1 << 16):
                text = self._workspace.redact(raw.decode(errors="replace").rstrip())
                self.lines.append(LogLine(time.time(), self.name, text[:2000]))
                log.write(text + "\n")

    def crashed(self) -> str | None:
        """If the process ended and the kit did not end it: a sentence, and the end of its log."""
        status = self._process.poll()
        if status is None or self._stopped:
            return None
        self._reader.join(1)
        how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        return f"{self.name} {how}. {self.tail()}"

    def tail(self, count: int = 15) -> str:
        lines = [f"    {line.text}" for line in list(self.lines)[-count:]]
        return "\n".join([f"The end of {self.name}.log:", *lines]) if lines else f"{self.name}.log is empty."

    def wait(self) -> int:
        """For a command that ends by itself."""
        status = self._process.wait()
        self.stop()
        return status

    def stop(self, *, grace: float = 0) -> None:
        """Kills the process and its group. With `grace`, it first gets SIGTERM and that long to leave."""
        if self._stopped:
            return
        self._stopped = True
        if grace:
            self._process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(grace)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
        self._workspace.tell_janitor(f"-{self.pid}")
        self._reader.join(1)
