"""What a path under `manifests` may be: a file, a folder of files, or a kustomization."""

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gpuconform_clusters import environment
from gpuconform_clusters.binaries import find_kubectl
from gpuconform_clusters.documents import MAX_MANIFEST_BYTES, parse_objects, read_text
from gpuconform_clusters.errors import BadInput
from gpuconform_clusters.kinds import Obj
from gpuconform_clusters.redaction import SECRETS

_SUFFIXES = (".yaml", ".yml", ".json")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_BUILD_SECONDS = 300


class Manifests(NamedTuple):
    objects: list[tuple[Path, Obj]]
    """Each with its file."""
    notes: list[str]


def read_manifests(path: Path, fill: Callable[[str], str]) -> Manifests:
    """`fill` puts values into the placeholders of a text. Raises BadInput."""
    recipes = [path / name for name in _KUSTOMIZATIONS] if path.is_dir() else [path] * (path.name in _KUSTOMIZATIONS)
    if recipe := next((each for each in recipes if each.is_file()), None):
        return Manifests([(recipe, obj) for obj in parse_objects(fill(_built(recipe)), recipe)], [])
    skipped: list[str] | None = [] if path.is_dir() else None
    objects = [
        (file, obj)
        for file in manifest_files(path)
        for obj in parse_objects(fill(read_text(file, MAX_MANIFEST_BYTES)), file, skipped)
    ]
    if not skipped:
        return Manifests(objects, [])
    others = "; ".join(list(dict.fromkeys(skipped))[:20])
    if not objects:
        chart = ". For a chart, use a `helm` step, or the output of `helm template`" * (path / "Chart.yaml").exists()
        raise BadInput(f"{path}: holds no Kubernetes object, only {others}{chart}")
    return Manifests(objects, [f"In the folder {path.name}, these are no API objects, and were skipped: {others}."])


def manifest_files(path: Path) -> list[Path]:
    """The file itself, or the manifests directly in a folder, by name."""
    if not path.is_dir():
        return [path]
    files = sorted(each for each in path.iterdir() if each.suffix.lower() in _SUFFIXES and each.is_file())
    files = [each for each in files if not each.name.startswith(".")]  # what editors and archivers leave behind
    if not files:
        raise BadInput(f"{path}: holds no {', '.join(_SUFFIXES)} file")
    return files


def _built(recipe: Path) -> str:
    command = [str(find_kubectl()), "kustomize", str(recipe.parent.absolute())]
    try:
        done = subprocess.run(
            command, capture_output=True, encoding="utf-8", errors="replace", check=False, timeout=_BUILD_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BadInput(f"{recipe}: `kubectl kustomize` cannot be run: {error}") from None
    if done.returncode:
        said = SECRETS.blank_environment(done.stderr, environment.inherited())
        raise BadInput(f"{recipe}: `kubectl kustomize` cannot build it: {' '.join(said.split())[-1000:]}")
    if len(done.stdout) > MAX_MANIFEST_BYTES:
        raise BadInput(f"{recipe}: builds more than the limit of {MAX_MANIFEST_BYTES >> 20} MiB")
    return done.stdout
