"""Runs the programs that the kit drives and waits for: kind, the container engine, Helm and a target's own commands."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpuconform_clusters.children import Workspace
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.outputs import own

_TAIL = 15


def run_tool(
    workspace: Workspace,
    command: Sequence[str],
    *,
    what: str,
    timeout: float,
    data: bytes = b"",
    cwd: Path | None = None,
    env: Mapping[str, str] = {},
    log: str = "",
) -> bytes:
    """Returns the standard output, or raises StartError about `what`. With `log`, all output goes to `LOG.log` too."""
    try:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env={**os.environ, **env, **workspace.mark},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if log else subprocess.PIPE,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise StartError(f"{what} failed: {command[0]}: {getattr(error, 'strerror', error)}") from None
    try:
        output, errors = process.communicate(data, timeout)
        ending = f"failed with status {process.returncode}"
    except BaseException as error:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        if not isinstance(error, subprocess.TimeoutExpired):
            process.wait()
            raise
        output, errors, ending = error.output or b"", error.stderr or b"", f"did not end within {timeout:g} s"
    said = workspace.redact((output if log else errors or b"").decode(errors="replace"))
    if log:
        with own(workspace.logs / f"{log}.log").open("a", encoding="utf-8") as file:
            file.write(f"== {what}\n{said}")
    if process.wait() or not ending.startswith("failed"):
        raise StartError(
            "\n".join([f"{what} {ending}.", *(f"    {line[:500]}" for line in said.splitlines()[-_TAIL:])])
        )
    return output
