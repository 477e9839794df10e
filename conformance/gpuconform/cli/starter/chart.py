"""What a Helm chart installs: its images, the pods of each role, and its workloads."""

import contextlib
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import yaml

from gpuconform_clusters.binaries import DEFAULT_VERSION
from gpuconform_clusters.children import Workspace
from gpuconform_clusters.documents import parse_objects
from gpuconform_clusters.errors import BadInput, StartError
from gpuconform_clusters.images import IMAGE_NAME
from gpuconform_clusters.kinds import Obj
from gpuconform_clusters.node_roles import DRIVER, NODE_ROLES, PLUGIN
from gpuconform_clusters.steps import need_helm
from gpuconform_clusters.tools import run_tool
from gpuconform_clusters.workloads import WORKLOADS

_RENDER_SECONDS = 120
_KINDS = [each.kind for each in WORKLOADS.values()]
_WORDS_OF_ROLES = {"scheduler": {"scheduler", "binder", "extender"}, "controller": {"controller", "controllers"}}
_WORDS_OF_NO_ROLE = {"admission", "webhook", "operator"}
_SCHEDULER_NAME = re.compile(r"""(?:schedulerName\W{1,4}|--scheduler-name=)([a-z0-9]([a-z0-9.-]*[a-z0-9])?)""")


@dataclass(frozen=True)
class Workload:
    kind: str
    namespace: str
    name: str
    labels: dict[str, str]
    images: list[str]
    role: str

    @property
    def reference(self) -> str:
        return f"{self.namespace}/{self.kind.lower()}/{self.name}"


@dataclass(frozen=True)
class Chart:
    path: str
    """From the target file's folder."""
    release: str
    workloads: list[Workload]
    scheduler_name: str
    version: str

    @property
    def with_roles(self) -> list[Workload]:
        return [each for each in self.workloads if each.role]

    @property
    def awaited(self) -> list[str]:
        """Helm waits for its own jobs, and a device plugin is started by each scenario that is about it."""
        return [each.reference for each in self.workloads if each.kind != "Job" and each.role not in NODE_ROLES]

    @property
    def own_images(self) -> list[str]:
        """Those of the roles, and any from the same place. The stock kube-scheduler is nobody's own."""
        every = dict.fromkeys(each for workload in self.workloads for each in workload.images)
        every = {each: None for each in every if _program(each) != "kube-scheduler"}
        places = {_place(each) for workload in self.with_roles for each in workload.images if each in every}
        return [each for each in every if not places or _place(each) in places]


def read_chart(chart: Path, folder: Path, release: str, roles: Collection[str]) -> Chart:
    """As `helm template` renders it with its own values, in a namespace that has the release's name."""
    path = Path(os.path.relpath(chart, folder)).as_posix()
    if not (chart / "Chart.yaml").is_file():
        raise BadInput(f"--chart: {chart} is no folder with a Chart.yaml")
    if re.search(r"[{}]", path):
        raise BadInput(f"--chart: {path} has a brace, which a target file would take for a placeholder")
    flags = f"--namespace={release}", f"--kube-version={DEFAULT_VERSION}"
    text = _helm("template", *flags, "--", release, str(chart.absolute()))
    try:
        found = (obj for obj in parse_objects(text, chart) if obj["kind"] in _KINDS and not _is_test(obj))
        workloads = [_workload(obj, release, roles) for obj in found]
    except (KeyError, TypeError, AttributeError) as error:
        raise BadInput(f"--chart: {chart} renders a workload that is not complete: {error!r}") from None
    if not workloads:
        raise BadInput(f"--chart: with its own values, {chart} renders no {', '.join(_KINDS)}")
    names = (match[1] for match in _SCHEDULER_NAME.finditer(text) if match[1] != "default-scheduler")
    about = yaml.load(_helm("show", "chart", "--", str(chart.absolute())), yaml.BaseLoader)
    version = about.get("appVersion") or about["version"]
    return Chart(path if path.startswith(".") else f"./{path}", release, workloads, next(names, ""), version[:200])


def dockerfile_of(image: str, folder: Path) -> str:
    """The one that is named after the image's program, such as `scheduler/Dockerfile` for `vc-scheduler`, or none."""
    words = _words(_program(image))

    def fit(path: PurePosixPath) -> tuple[int, int]:
        own = _words(path.name if path.name != "Dockerfile" else path.parent.name) - {"dockerfile", "docker"}
        return len(own) if own <= words else -1, -len(path.parts)

    return str(max((each for each in _dockerfiles(folder) if fit(each)[0] >= 0), key=fit, default=""))


def _dockerfiles(folder: Path) -> Iterator[PurePosixPath]:
    for root, folders, files in os.walk(folder):
        folders[:] = sorted(each for each in folders if each[0] != "." and each not in ("vendor", "node_modules"))
        paths = (Path(root, each).relative_to(folder).as_posix() for each in sorted(files) if "Dockerfile" in each)
        yield from (PurePosixPath(each) for each in paths if re.fullmatch(r"\w[\w./-]*", each, re.ASCII))


def _helm(*arguments: str) -> str:
    try:
        with contextlib.closing(Workspace(None)) as workspace:
            env, what = {**os.environ, "KUBECONFIG": str(workspace.folder / "none")}, f"`helm {arguments[0]}`"
            return run_tool(workspace, [need_helm(), *arguments], what=what, timeout=_RENDER_SECONDS, env=env).decode()
    except (StartError, UnicodeDecodeError) as error:
        raise BadInput(f"--chart: {error}") from None


def _is_test(obj: Obj) -> bool:
    return "test" in (obj["metadata"].get("annotations") or {}).get("helm.sh/hook", "")


def _workload(obj: Obj, release: str, roles: Collection[str]) -> Workload:
    metadata, pod = obj["metadata"], obj["spec"]["template"]["spec"]
    images = [each["image"] for each in (*(pod.get("initContainers") or ()), *pod["containers"])]
    if odd := next((each for each in images if not IMAGE_NAME.fullmatch(each)), None):
        raise BadInput(
            f"--chart: {obj['kind']} {metadata['name']} has the image {odd[:80]!r}, which is no image's name"
        )
    labels = {key: str(value) for key, value in obj["spec"].get("selector", {}).get("matchLabels", {}).items()}
    role = _role(obj["kind"], metadata["name"], release, pod) if labels else ""
    namespace = metadata.get("namespace") or release
    return Workload(obj["kind"], namespace, metadata["name"], labels, images, role if role in roles else "")


def _role(kind: str, name: str, release: str, pod: Obj) -> str:
    if kind == "DaemonSet":
        paths = ((each.get("hostPath") or {}).get("path", "") for each in pod.get("volumes") or ())
        names = {each.rstrip("/").rpartition("/")[2] for each in paths}
        return PLUGIN if "device-plugins" in names else DRIVER if {"plugins_registry", "cdi"} <= names else ""
    own = _words(name.removeprefix(release))
    if kind == "Job" or own & _WORDS_OF_NO_ROLE:
        return ""
    programs = {word for each in pod["containers"] for word in _words(f"{each['name']} {_program(each['image'])}")}
    found = (role for words in (own, programs) for role, signs in _WORDS_OF_ROLES.items() if words & signs)
    return next(found, "")


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", text.lower()))


def _program(image: str) -> str:
    return re.split("[:@]", image.rpartition("/")[2])[0]


def _place(image: str) -> str:
    return image.rpartition("/")[0]
