"""One run of each real scheduler, as an archive of its report and of the histories in which something was found.

`python tests/peers/stored.py FOLDER...` stores the report of each folder, and writes the tables of the manual anew.
"""

import hashlib
import io
import json
import re
import sys
import tarfile
from pathlib import Path

from gpuconform_fixtures.history import read_history

FOLDER = Path(__file__).with_name("runs")
_FOLDERS_OF_A_PATH = re.compile(r"""(?:(?<=\\[nt])|(?<![\w./:-]))/(?:tmp|home|root|work|usr|opt|Users)/[^\s"'\\]*/""")


def tries_of(report):
    """Each with its scenario, by the path of its history."""
    scenarios = (scenario for result in report["results"] for scenario in result["scenarios"])
    return {each["history"]: (scenario, each) for scenario in scenarios for each in scenario["tries"]}


def store(folder):
    """The peer's log lines are left out, and so are the folders of the machine on which it ran."""
    text = (folder / "report.json").read_text()
    report, files = json.loads(text), {"report.json": _portable(text)}
    for history, (_, tried) in tries_of(report).items():
        if tried["findings"]:
            files[history] = _portable_history(folder / history)
    FOLDER.mkdir(exist_ok=True)
    with tarfile.open(FOLDER / f"{report['implementation']['name']}.tar.xz", "w:xz") as archive:
        for name, content in files.items():
            member, data = tarfile.TarInfo(name), content.encode()
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def _portable(text):
    return _FOLDERS_OF_A_PATH.sub(".../", text)


def _portable_history(path):
    """Log lines come after all that is judged, so only the last line gets another number, and a new digest."""
    *entries, end = read_history(path)
    text = "".join(f"{_portable(json.dumps(each))}\n" for each in entries if each["type"] != "log")
    return (
        text + json.dumps(end | {"seq": text.count("\n"), "sha256": hashlib.sha256(text.encode()).hexdigest()}) + "\n"
    )


def names():
    return sorted(path.name.removesuffix(".tar.xz") for path in FOLDER.glob("*.tar.xz"))


def report_of(name):
    with tarfile.open(FOLDER / f"{name}.tar.xz") as archive:
        return json.load(archive.extractfile(archive.next()))


def unpack(name, folder):
    with tarfile.open(FOLDER / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])
    from peers import tables

    for each in sys.argv[1:]:
        store(Path(each))
    for page in tables.PAGES:
        page.write_text(tables.filled(page), encoding="utf-8")
