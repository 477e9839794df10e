"""The tables of a target file that say how the implementation is started on each kind of cluster."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from gpuconform.config.files import Model
from gpuconform_clusters import placeholders
from gpuconform_clusters.documents import MAX_MANIFEST_BYTES, read_text
from gpuconform_clusters.errors import BadInput, StartError
from gpuconform_clusters.images import IMAGE_NAME
from gpuconform_clusters.kinds import Obj
from gpuconform_clusters.node_roles import NODE_ROLES, title_of
from gpuconform_clusters.sources import read_manifests

LabelText = Annotated[str, Field(pattern=r"^[A-Za-z0-9._/-]*$")]
_WORKLOAD = r"^[a-z0-9-]+/(deployment|daemonset|statefulset|job)/[a-z0-9.-]+$"
_LABEL = r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$"


def _workload(text: str) -> str:
    if not re.fullmatch(_WORKLOAD, text):
        raise ValueError("should be NAMESPACE/KIND/NAME, where KIND is deployment, daemonset, statefulset or job")
    return text


Workload = Annotated[str, AfterValidator(_workload), Field(json_schema_extra={"pattern": _WORKLOAD})]


class Process(Model):
    role: str
    command: tuple[str, ...] = Field(min_length=1, description="The program and its arguments. There is no shell.")
    name: str | None = Field(default=None, pattern=r"^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$", description="For its log.")
    env: dict[str, str] = {}
    ready: str | None = Field(
        default=None, pattern=r"^(https?|tcp)://", description="A URL that answers when it is up."
    )
    services: dict[str, str] = Field(default={}, description='On `local`: "NAMESPACE/NAME" = "{port.NAME}".')

    def service_problems(self) -> Iterator[str]:
        for service, port in self.services.items():
            if not re.fullmatch(r"[a-z0-9-]{1,63}/[a-z0-9-]{1,63}", service):
                yield f'services: {service[:60]!r} should be a Service, as "NAMESPACE/NAME"'
            elif not (
                re.fullmatch(r"\{port\.[\w.-]+\}", port) or (re.fullmatch(r"[1-9]\d{0,4}", port) and int(port) < 65536)
            ):
                yield f'services.{service}: should be a port of the process, such as "{{port.webhook}}"'
            elif self.role in NODE_ROLES:
                yield f"services: a {title_of(self.role)} runs only during its scenarios, so no Service can lead to it"


class Helm(Model):
    chart: str = Field(min_length=1, description="A folder, an archive, or anything else that `helm install` takes.")
    release: str = Field(pattern=_LABEL)
    namespace: str = Field(default="default", pattern=_LABEL, description="Created if it is missing.")
    version: str | None = None
    values: tuple[str, ...] = Field(default=(), description="Values files. Placeholders in them are filled in.")
    set: dict[str, JsonValue] = Field(default={}, description='Values that win over those, as "image.tag" = "${SHA}".')

    def settings(self, fill: Callable[[str], str]) -> Obj:
        """`set` as the content of a values file. A key at its top is a path, as for Helm's own flag."""

        def filled(value: JsonValue) -> JsonValue:
            if isinstance(value, dict):
                return {key: filled(each) for key, each in value.items()}
            if isinstance(value, list):
                return list(map(filled, value))
            return fill(value) if isinstance(value, str) else value

        values: Obj = {}
        for path, value in self.set.items():
            *outer, last = path.split(".")
            holder = values
            for key in outer:
                holder = holder.setdefault(key, {})
                if not isinstance(holder, dict):
                    raise BadInput(f"{path[:80]!r} is inside {key[:60]!r}, which is set to something else than a table")
            if last in holder or not all((*outer, last)) or "[" in path:
                raise BadInput(f"{path[:80]!r} should be names with dots between, set once. A list is set as a whole")
            holder[last] = filled(value)
        return values


class Step(Model):
    """One step of an installation. It has exactly one of these keys."""

    manifests: tuple[str, ...] = Field(default=(), description="Files or folders to apply.")
    helm: Helm | None = None
    command: tuple[str, ...] = Field(default=(), description="Runs in this file's folder, with KUBECONFIG set.")
    images: tuple[str, ...] = Field(default=(), description="Images of the local container engine, to load into kind.")
    wait: tuple[Workload, ...] = Field(default=(), description="Workloads to wait for, as NAMESPACE/KIND/NAME.")

    @model_validator(mode="after")
    def _has_one_key(self) -> Self:
        if sum(bool(value) for _, value in self) != 1:
            raise ValueError(f"a step has exactly one of {', '.join(type(self).model_fields)}")
        return self

    def problems(self, folder: Path) -> Iterator[str]:
        for n, text in enumerate(self.manifests, 1):
            yield from _problem(f"manifests[{n}]", _check_manifests, text, folder)
        for n, text in enumerate(self.images, 1):
            yield from _problem(f"images[{n}]", _check_image, text, folder)
        texts = [("command", part) for part in self.command]
        if self.helm:
            texts.append(("helm.version", self.helm.version or ""))
            yield from _problem("helm.chart", _check_chart, self.helm.chart, folder)
            for n, text in enumerate(self.helm.values, 1):
                yield from _problem(f"helm.values[{n}]", _check_values, text, folder)
            try:
                self.helm.settings(lambda text: placeholders.check(text, folder))
            except BadInput as error:
                yield f"helm.set: {error}"
        for key, text in texts:
            yield from _problem(key, placeholders.check, text, folder)


class RolePods(Model):
    """The pods that play a role. The kit waits for them, keeps their logs, and deletes them to restart the role."""

    role: str
    namespace: str = Field(pattern=_LABEL)
    labels: dict[LabelText, LabelText] = Field(min_length=1, description="Labels that all of them have.")


class Deployment(Model):
    """At the top of the file for every cluster, or under `[local]`, `[kind]` or `[existing]` for that one alone."""

    manifests: tuple[str, ...] = Field(default=(), description="Files or folders, applied first.")
    install: tuple[Step, ...] = Field(default=(), description="Steps after the manifests, in order.")
    process: tuple[Process, ...] = ()
    pods: tuple[RolePods, ...] = ()

    @model_validator(mode="after")
    def _runs_one_way(self) -> Self:
        if self.process and self.pods:
            raise ValueError("has both `process` and `pods`; put the pods under [kind]")
        return self

    def for_cluster(self, own: "Deployment | None") -> "Deployment":
        """Each key that a cluster's own table sets replaces the one at the top. `pods` and `process` count as one."""
        replaced = set(own.model_fields_set if own else ())
        if own and (own.process or own.pods):
            replaced |= {"process", "pods"}
        return Deployment(
            **{name: getattr(own if name in replaced else self, name) for name in Deployment.model_fields}
        )

    @property
    def roles(self) -> set[str]:
        return {each.role for each in self.process} | {each.role for each in self.pods}

    @property
    def image_variables(self) -> set[str]:
        """Those in the names of the images to load. They are filled into manifests and values files too."""
        return {name for step in self.install for image in step.images for name in placeholders.variables_in(image)}

    def problems(self, folder: Path) -> Iterator[str]:
        """What can be found wrong before a cluster starts, each as `key: cause`."""
        yield from self.install_problems(folder)
        yield from self.process_problems(folder)

    def install_problems(self, folder: Path) -> Iterator[str]:
        for n, text in enumerate(self.manifests, 1):
            yield from _problem(f"manifests[{n}]", _check_manifests, text, folder)
        has_built = False
        for n, step in enumerate(self.install, 1):
            # An earlier command may write the files that a step names.
            if not (has_built and (step.manifests or step.helm) and _names_missing_file(step, folder)):
                yield from (f"install[{n}].{problem}" for problem in step.problems(folder))
            has_built |= bool(step.command)

    def process_problems(self, folder: Path) -> Iterator[str]:
        for n, process in enumerate(self.process, 1):
            yield from (f"process[{n}].{problem}" for problem in process.service_problems())
            texts = [("command", part) for part in process.command] + [("ready", process.ready or "")]
            check = functools.partial(placeholders.check, role=process.role)
            for key, text in texts + [(f"env.{name}", value) for name, value in process.env.items()]:
                yield from _problem(f"process[{n}].{key}", check, text, folder)


def _problem(key: str, check: Callable[[str, Path], object], text: str, folder: Path) -> Iterator[str]:
    try:
        check(text, folder)
    except (BadInput, StartError) as error:
        yield f"{key}: {error}"


def _names_missing_file(step: Step, folder: Path) -> bool:
    with contextlib.suppress(BadInput):
        texts = step.helm.values if step.helm else step.manifests
        lacks_chart = step.helm is not None and _is_missing_chart(step.helm.chart, folder)
        return lacks_chart or not all((folder / placeholders.check(text, folder)).exists() for text in texts)
    return False


def _is_missing_chart(text: str, folder: Path) -> bool:
    """Any other name may be that of a repository's chart."""
    chart = placeholders.check(text, folder)
    return chart.startswith(("./", "../", "/")) and not os.path.exists(folder / chart)  # noqa: PTH110, never raises


def _check_chart(text: str, folder: Path) -> None:
    if _is_missing_chart(text, folder):
        raise BadInput(f"{text[:200]!r} names no folder or archive")


def _check_image(text: str, folder: Path) -> None:
    if not IMAGE_NAME.fullmatch(placeholders.check(text, folder)):
        empty = [name for name in placeholders.variables_in(text) if not os.environ[name]]
        raise BadInput(f"{text[:200]!r} is no image's name" + "".join(f", since {name} is empty" for name in empty[:1]))


def _check_values(text: str, folder: Path) -> None:
    placeholders.check(read_text(folder / placeholders.check(text, folder), MAX_MANIFEST_BYTES), folder, in_file=True)


def _check_manifests(text: str, folder: Path) -> None:
    path = placeholders.check(text, folder)
    if not path and (variables := placeholders.variables_in(text)):
        raise BadInput(f"the environment variable {variables[0]} is empty")
    read_manifests(folder / path, lambda each: placeholders.check(each, folder, in_file=True))
