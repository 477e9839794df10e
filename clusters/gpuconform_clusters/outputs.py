"""The list of the files that the kit wrote into a report's folder.

A file is listed before it is written, so the next run knows exactly what it may move, also after a run was killed.
"""

import json
from pathlib import Path

LIST = ".gpuconform-files"


def own(path: Path, sha256: str = "") -> Path:
    """Lists a file that is about to be written, and makes its folder. With `sha256`, an edit makes it the user's."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if out := next((folder for folder in path.parents if (folder / LIST).is_file()), None):
        with (out / LIST).open("a", encoding="utf-8") as file:  # one short append, so workers do not mix their lines
            file.write(json.dumps([path.relative_to(out).as_posix(), sha256]) + "\n")
    return path


def owned(out: Path) -> dict[str, set[str]]:
    """Each listed path, with the digests of what the kit has written there. An empty one stands for any content."""
    listed: dict[str, set[str]] = {}
    for line in (out / LIST).read_bytes().splitlines() if (out / LIST).is_file() else ():
        try:
            name, sha256 = json.loads(line)
        except (ValueError, TypeError, RecursionError):
            continue
        listed.setdefault(str(name), set()).add(str(sha256))
    return listed
