"""Sees to it that the images which were loaded into kind are those that run."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from gpuconform_clusters.errors import StartError
from gpuconform_clusters.kinds import Obj
from gpuconform_clusters.workloads import container_statuses, containers_of

IMAGE_NAME = re.compile(r"[a-zA-Z0-9][\w.-]*([/:@][\w][\w.-]*)*", re.ASCII)
_ADVICE = "The verdict would be about another build. Give the chart that name and tag, for example with `set`."


def prefer_loaded_images(pod: Obj) -> None:
    """With `Always`, a kubelet would replace a loaded image by the published one of that name."""
    for container in containers_of(pod):
        if container.get("imagePullPolicy") == "Always":
            container["imagePullPolicy"] = "IfNotPresent"


def of_an_earlier_build(loaded: Sequence[str], digests: Mapping[str, str], pods: Iterable[Obj]) -> Iterator[Obj]:
    """The pods that were started before an image was loaded anew under the same name, and that an owner replaces."""
    ours = _digests_of(loaded, digests)
    for pod in pods:
        named = {each["name"] for each in containers_of(pod) if each["image"] in loaded}
        is_old = any(each["name"] in named and _digest(each, digests) not in ours for each in _started([pod]))
        if is_old and pod["metadata"].get("ownerReferences") and pod["status"]["phase"] == "Running":
            yield pod


def account_for(
    loaded: Sequence[str], digests: Mapping[str, str], roles: Mapping[str, Sequence[Obj]], others: Sequence[Obj]
) -> list[str]:
    """A sentence for each image that a role runs, and for those of `others` that have a loaded image's repository.

    `digests` are a node's, by name. A role with a wrong image is a StartError.
    """
    ours = _digests_of(loaded, digests)

    def is_loaded(status: Obj) -> bool:
        return _digest(status, digests) in ours or digests.get(status["image"]) in ours

    def meant(status: Obj) -> str:
        return next((each for each in loaded if _is_named(_repository(status["image"]), _repository(each), "")), "")

    def told(whose: str, status: Obj) -> str:
        return f"{whose}'s container {status['name']} runs {status['image']} ({status['imageID']})"

    def note(whose: str, status: Obj) -> str:
        return f"{told(whose, status)}, which the kit {'loaded' if is_loaded(status) else 'did not load'}."

    notes = []
    for whose, status in ((f"The {role}", status) for role, pods in roles.items() for status in _started(pods)):
        if meant(status) and not is_loaded(status):
            raise StartError(f"{told(whose, status)}, but {meant(status)} was loaded. {_ADVICE}")
        notes.append(note(whose, status))
    if loaded and notes and not any(map(is_loaded, _started(others))):
        raise StartError("\n".join([f"No pod runs {' or '.join(loaded)}, which was loaded. {_ADVICE}", *notes]))
    with_roles = {pod["metadata"]["uid"] for pods in roles.values() for pod in pods}
    for pod in (each for each in others if each["metadata"]["uid"] not in with_roles):
        if "deletionTimestamp" not in pod["metadata"]:
            whose = f"Pod {pod['metadata']['namespace']}/{pod['metadata']['name']}"
            notes += [note(whose, status) for status in _started([pod]) if is_loaded(status) or meant(status)]
    return list(dict.fromkeys(notes))


def _digest(status: Obj, digests: Mapping[str, str]) -> str:
    """A container's `imageID` is the id of the image's configuration, or some repository with the digest."""
    return digests.get(status["imageID"]) or status["imageID"].partition("@")[2]


def _digests_of(loaded: Sequence[str], digests: Mapping[str, str]) -> set[str]:
    return {digests[name] for image in loaded for name in digests if _is_named(name, image)}


def _started(pods: Sequence[Obj]) -> Iterator[Obj]:
    return (status for pod in pods for status in container_statuses(pod) if status.get("imageID"))


def _is_named(full: str, image: str, default_tag: str = ":latest") -> bool:
    """A node spells out the default registry, which a user may leave out."""
    return f"/{full}".endswith(f"/{image}{default_tag * (_repository(image) == image)}")


def _repository(image: str) -> str:
    return re.sub(r"(:[\w.-]+)?(@.*)?$", "", image, count=1)
