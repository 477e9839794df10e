"""Targets that run the reference with replacements."""

import dataclasses
import json
from pathlib import Path

from gpuconform.engine.targets import load_target

LAUNCH = Path(__file__).with_name("launch.py")


def launcher(replacements):
    """What stands for `-m gpuconform_reference` in a command."""
    names = ",".join(each.name for each in replacements)
    return [str(LAUNCH), names] if names else ["-m", "gpuconform_reference"]


def altered_target(name, replacements, *, roles=None, **timing):
    """A bundled reference target with replacements, only the processes of `roles`, and other timing."""
    target = load_target(name)
    processes = tuple(
        each.model_copy(update={"command": (each.command[0], *launcher(replacements), *each.command[3:])})
        for each in target.deployment.process
        if roles is None or each.role in roles
    )
    file = target.file.model_copy(update={"timing": target.timing.model_copy(update=timing)})
    return dataclasses.replace(
        target, file=file, deployment=target.deployment.model_copy(update={"process": processes})
    )


def altered_target_file(name, replacements, folder, **timing):
    """The same as a file, for `gpuconform run`."""
    text = load_target(name).path.read_text()
    text = text.replace('"-m", "gpuconform_reference"', json.dumps(launcher(replacements))[1:-1])
    lines = "".join(f"{key.replace('_', '-')} = {value}\n" for key, value in timing.items())
    text = text.replace("[timing]\n", f"[timing]\n{lines}") if "[timing]\n" in text else f"{text}\n[timing]\n{lines}"
    path = folder / f"altered-{name}.toml"
    path.write_text(text)
    return path
