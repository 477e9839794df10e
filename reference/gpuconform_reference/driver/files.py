"""What the driver keeps on the node: its record of prepared claims, and a CDI file for each."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpuconform_reference.driver.cards import DRIVER, Card
from gpuconform_reference.fields import Obj
from gpuconform_reference.kube import ConfigError

KIND = f"{DRIVER}/claim"
_CONTROL_FILES = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools")


def _write(path: Path, content: object) -> None:
    """A reader, and the driver after a crash, find the old file or the new one."""
    with (partial := path.with_suffix(".partial")).open("w") as file:
        json.dump(content, file)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


class Checkpoint:
    """By a claim's UID, the results of its allocation that were prepared."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def load(self) -> dict[str, list[Obj]]:
        try:
            return dict(json.loads(self._path.read_text()))
        except FileNotFoundError:
            return {}
        except (OSError, TypeError, ValueError) as error:
            raise ConfigError(f"{self._path}: {error}. Drain the node, and then remove the file") from None

    def save(self, prepared: Mapping[str, list[Obj]]) -> None:
        _write(self._path, prepared)


class CdiFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def write(self, uid: str, cards: Sequence[Card]) -> None:
        devices = [{"name": self.name(uid, card), "containerEdits": self.edits(card)} for card in cards]
        common = {"deviceNodes": [{"path": each} for each in _CONTROL_FILES]}
        _write(self.path(uid), {"cdiVersion": "0.5.0", "kind": KIND, "devices": devices, "containerEdits": common})

    def remove(self, uid: str) -> None:
        self.path(uid).unlink(missing_ok=True)

    def name(self, uid: str, card: Card) -> str:
        return f"{uid}-{card.device}"

    def edits(self, card: Card) -> Obj:
        return {"deviceNodes": [{"path": f"/dev/nvidia{card.minor}"}]}

    def path(self, uid: str) -> Path:
        return self._folder / f"{DRIVER}-claim_{uid}.json"
