"""Runs the programs that the kit drives and waits for: kind, the container engine, Helm and a target's own commands."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpuconform_clusters import environment
from gpuconform_clusters.children import EXIT_SECONDS, Workspace
from gpuconform_clusters.errors import StartError
from gpuconform_clusters.redaction import SECRETS

_TAIL = 15


def run_tool(
    workspace: Workspace,
    command: Sequence[str],
    *,
    what: str,
    timeout: float,
    data: bytes = b"",
    cwd: Path | None = None,
    env: Mapping[str, str] = os.environ,
    log: str = "",
) -> bytes:
    """Returns the standard output, or raises StartError about `what`. With `log`, all output goes to `LOG.log` too."""
    try:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env={**env, **workspace.mark},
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
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(EXIT_SECONDS)
        if not isinstance(error, subprocess.TimeoutExpired):
            raise
        output, errors, ending = error.output or b"", error.stderr or b"", f"did not end within {timeout:g} s"
    said = (output if log else errors or b"").decode(errors="replace")
    said = said and SECRETS.blank_environment(said, environment.inherited())
    if log:
        workspace.append_log(log, f"== {what}\n{said}")
    if process.returncode or not ending.startswith("failed"):
        raise StartError(
            "\n".join([f"{what} {ending}.", *(f"    {line[:500]}" for line in said.splitlines()[-_TAIL:])])
        )
    return output
