"""The variables and the home folder of each program that the kit starts. None of them leads to the user's cluster."""

import contextlib
import os
import site
import sys
from pathlib import Path

PASSED_ON = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "USER", "LANG", "LC_ALL", "TZ")
"""All that a server or a target's process gets of the user's environment."""
_NAMES_A_CLUSTER = ("KUBECONFIG", "KUBE_", "KUBERNETES_", "HELM_KUBE")
_USER_FOLDERS = {"XDG_CACHE_HOME": ".cache", "XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share"}


def for_process(folder: Path, name: str, kubeconfig: Path | None = None) -> dict[str, str]:
    """`folder` is private. The program's home is made in it, and stays the same over its restarts."""
    home, temporary = _home(folder / "home" / name, kubeconfig), folder / "tmp"
    temporary.mkdir(exist_ok=True)
    return {
        **{each: os.environ[each] for each in PASSED_ON if each in os.environ},
        "PATH": search_path(),
        "HOME": str(home),
        "TMPDIR": str(temporary),
        "PYTHONUSERBASE": site.getuserbase(),  # or the new home would hide what `pip install --user` installed
        **({"KUBECONFIG": str(kubeconfig)} if kubeconfig else {}),
    }


def for_install_step(folder: Path, kubeconfig: Path) -> dict[str, str]:
    """The user's environment, with a home that links to everything in theirs but `.kube`."""
    home, theirs = _home(folder / "install-home", kubeconfig), {}
    if real := os.environ.get("HOME"):
        theirs = {name: str(Path(real, path)) for name, path in _USER_FOLDERS.items()}
        with contextlib.suppress(OSError):
            for entry in Path(real).iterdir():
                if not os.path.lexists(home / entry.name):
                    (home / entry.name).symlink_to(entry.absolute())
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_NAMES_A_CLUSTER)}
    return {**theirs, **kept, "PATH": search_path(), "HOME": str(home), "KUBECONFIG": str(kubeconfig)}


def inherited() -> dict[str, str]:
    """What only install steps and the kit's tools are given. The kit cannot know which of it is secret."""
    plain = (*PASSED_ON, "HOME", "PWD", "OLDPWD", "TMPDIR", "_")
    return {name: value for name, value in os.environ.items() if name not in plain}


def search_path() -> str:
    return os.pathsep.join((os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)))


def _home(home: Path, kubeconfig: Path | None) -> Path:
    (home / ".kube").mkdir(parents=True, exist_ok=True)
    if kubeconfig and not os.path.lexists(home / ".kube/config"):
        (home / ".kube/config").symlink_to(kubeconfig)
    return home
