"""Each worker keeps one line in a file of its own, which says what it waits for. The terminal shows them."""

import contextlib
from pathlib import Path

from gpuconform_fixtures.history import Entry, Journal


def tell_progress(journal: Journal, path: Path, requirement: str) -> None:
    def write(text: str) -> None:
        with contextlib.suppress(OSError):
            path.with_suffix(".new").write_text(text and f"{requirement} {text}"[:300], encoding="utf-8")
            path.with_suffix(".new").replace(path)

    def listen(entry: Entry) -> None:
        if entry["type"] == "settling":
            write("waits for its probes")
        elif entry["type"] == "open" and entry["mode"] != "probe":
            verb = "watches whether" if entry["mode"] == "never" else "waits until"
            write(f"{verb} {entry['condition']['text']}")
        elif entry["type"] == "end":
            write("")

    write("prepares")
    journal.listeners.append(listen)


def read_progress(folder: Path) -> list[str]:
    lines = []
    for path in sorted(each for each in folder.glob("*") if not each.suffix):
        with contextlib.suppress(OSError):
            lines.append(path.read_text(encoding="utf-8") or "between scenarios")
    return lines
