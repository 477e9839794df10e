"""Child processes that cannot outlive the run, with a private folder, free ports, and logs that hold no credential."""

import collections
import contextlib
import ctypes
import errno
import os
import platform
import random
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from gpuconform_clusters import descendants, environment, janitor
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.logs import LogLine, ending_of
from gpuconform_clusters.outputs import own
from gpuconform_clusters.redaction import SECRETS

EXIT_SECONDS = 30
"""How long a process is waited for once it has been killed. One that is stuck in the kernel never ends."""
_LONGEST_LINE = 1 << 20
_LINES_KEPT = 20_000
_PORTS = range(20000, 32000)
WORKER_BYTES = 200 << 20
_MORE_ROOM = f"Each worker needs about {WORKER_BYTES >> 20} MiB there. Free some, or set TMPDIR to another folder."
_MARK = "GPUCONFORM_OWNER"
_CHILD_MARK = "GPUCONFORM_CHILD"
LONGEST_LOG = 32 << 20
"""At this size a log becomes `NAME.1.log`, in place of the one before."""


def need_linux() -> None:
    if (system := platform.system()) != "Linux":
        raise StartError(f"The kit starts its clusters only on Linux, and this is {system}. Use a container or a VM.")


def die_with_parent() -> None:
    """For a worker, whose janitor would otherwise wait for it after the run itself was killed."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG


class Workspace:
    """Owns one worker's private folder, ports and processes."""

    def __init__(self, logs: Path | None) -> None:
        """With no folder for the logs, they are private too."""
        need_linux()
        try:
            short = len(tempfile.gettempdir()) < 30  # the path of a Unix socket has at most 107 bytes
            self.folder = Path(tempfile.mkdtemp(prefix="gpuconform-", dir=None if short else "/tmp"))
        except OSError as error:
            raise StartError(f"No temporary folder can be made: {error.strerror}. {_MORE_ROOM}") from None
        self.logs = logs or self.folder / "logs"
        self.mark = {_MARK: secrets.token_hex(8)}
        self.lost_pipe = ""
        """Why the kit stopped reading a process's output, which the process may then have died of."""
        self._reservations: list[socket.socket] = []
        self._janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", janitor.__file__, str(self.folder), f"{_MARK}={self.mark[_MARK]}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env={name: value for name, value in os.environ.items() if name != _MARK},
            bufsize=0,
            start_new_session=True,
        )

    def lack_of_room(self, needed: int = 1 << 20) -> str:
        """A sentence if the private folder has fewer bytes free, which no program can be blamed for failing under."""
        try:
            free = shutil.disk_usage(self.folder).free
        except OSError as error:
            return f"The temporary folder {self.folder} is lost: {error.strerror}."
        full = f"The temporary folder {self.folder.parent} is full: {free >> 20} MiB are free. {_MORE_ROOM}"
        return full if free < needed else ""

    def append_log(self, name: str, text: str) -> None:
        """A full disk loses the text. The histories, which are in the same folder, report that."""
        with contextlib.suppress(OSError), own(self.logs / f"{name}.log").open("a", encoding="utf-8") as file:
            file.write(SECRETS.blank(text))

    def free_port(self) -> int:
        """A loopback port below the range of outgoing connections, which no other worker or run will pick."""
        for port in random.SystemRandom().sample(_PORTS, len(_PORTS)):
            reservation = socket.socket(socket.AF_UNIX)
            try:
                reservation.bind(f"\0gpuconform-port-{port}")
                with socket.socket() as candidate:
                    candidate.bind(("127.0.0.1", port))
            except OSError as error:
                reservation.close()
                if error.errno != errno.EADDRINUSE:
                    raise StartError(f"No port can be reserved on 127.0.0.1: {error.strerror}.") from None
            else:
                self._reservations.append(reservation)
                return port
        raise StartError(f"Every port from {_PORTS[0]} to {_PORTS[-1]} on 127.0.0.1 is taken.")

    def tell_janitor(self, line: str) -> None:
        assert self._janitor.stdin
        with contextlib.suppress(ValueError, OSError):
            self._janitor.stdin.write(f"{line}\n".encode())

    def close(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):  # it goes on by itself
            self._janitor.communicate(timeout=EXIT_SECONDS)
        for reservation in self._reservations:
            reservation.close()


class _Log:
    """A full disk loses lines. It must not close the pipe, and so kill the process."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: BinaryIO | None = None
        self.write("")

    def write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            if self._file and self._file.tell() >= LONGEST_LOG:
                self.close()
                self._path.replace(own(self._path.with_suffix(".1.log")))
            self._file = self._file or own(self._path).open("ab", buffering=0)
            self._file.write(text.encode())

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()


class Child:
    """A process in a group of its own. Its output goes to `NAME.log` in the workspace's log folder.

    `env` is all that it gets. The default is that of a program which has no kubeconfig.
    """

    def __init__(
        self, workspace: Workspace, name: str, command: Sequence[str], *, cwd: Path, env: Mapping[str, str] = {}
    ) -> None:
        self.name = name
        self.lines: collections.deque[LogLine] = collections.deque(maxlen=_LINES_KEPT)
        self._workspace = workspace
        self._stopped = False
        self._mark = secrets.token_hex(8)
        try:
            self._process = subprocess.Popen(
                command,
                cwd=cwd,
                env={
                    **(env or environment.for_process(workspace.folder, name)),
                    **workspace.mark,
                    _CHILD_MARK: self._mark,
                },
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
        output, log = self._process.stdout, _Log(self._workspace.logs / f"{self.name}.log")
        assert output
        with output, contextlib.closing(log):
            try:
                while raw := output.readline(_LONGEST_LINE):
                    text = SECRETS.blank(raw.decode(errors="replace").rstrip())
                    while len(raw) == _LONGEST_LINE and not raw.endswith(b"\n"):  # the cut may be inside a secret
                        text, raw = text[: _LONGEST_LINE // 2], output.readline(_LONGEST_LINE)
                    self.lines.append(LogLine(time.time(), self.name, text[:2000]))
                    log.write(f"{text}\n")
            except Exception as error:
                self._workspace.lost_pipe = f"The kit failed to read the output of {self.name}: {type(error).__name__}."

    def ending(self) -> str | None:
        """If the process ended and the kit did not end it: a sentence that says how."""
        status = self._process.poll()
        if status is None or self._stopped:
            return None
        return f"{self.name} " + (f"was ended by signal {-status}." if status < 0 else f"exited with status {status}.")

    def crashed(self) -> str | None:
        """As `ending`, with the end of its log."""
        if not (ending := self.ending()):
            return None
        self._reader.join(1)
        return f"{ending} {self.tail()}"

    def tail(self) -> str:
        return ending_of(f"{self.name}.log", list(self.lines))

    def wait(self, timeout: float) -> int:
        """For a command that ends by itself. It is killed if it does not. A daemon that it starts lasts for the run."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)
        self.stop(daemons=self._process.returncode is None)
        return -signal.SIGKILL if self._process.returncode is None else self._process.returncode

    def stop(self, *, grace: float = 0, daemons: bool = True) -> None:
        """Kills the process and all that it started. With `grace`, it first gets SIGTERM and that long to leave."""
        if self._stopped:
            return
        self._stopped = True
        if grace:
            self._process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(grace)
        if daemons:
            descendants.end(self.pid, _CHILD_MARK, self._mark, EXIT_SECONDS)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_SECONDS)
        self._workspace.tell_janitor(f"-{self.pid}")
        self._reader.join(1)
