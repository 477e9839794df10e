"""Sees to it that the images which were loaded into kind are those that run."""

import re
from collections.abc import Iterator, Mapping, Sequence

from gpuconform_clusters.errors import StartError
from gpuconform_clusters.kinds import Obj
from gpuconform_clusters.workloads import container_statuses, containers_of

_ADVICE = "The verdict would be about another build. Give the chart that name and tag, for example with `set`."


def prefer_loaded_images(pod: Obj) -> None:
    """With `Always`, a kubelet would replace a loaded image by the published one of that name."""
    for container in containers_of(pod):
        if container.get("imagePullPolicy") == "Always":
            container["imagePullPolicy"] = "IfNotPresent"


def account_for(
    loaded: Sequence[str], digests: Mapping[str, str], roles: Mapping[str, Sequence[Obj]], others: Sequence[Obj]
) -> list[str]:
    """A sentence for each image that a role runs. `digests` are a node's, by name. A wrong one is a StartError."""
    ours = {digests[name]: image for image in loaded for name in digests if _is_named(name, image)}

    def is_loaded(status: Obj) -> bool:
        return any(digests.get(status[key]) in ours for key in ("image", "imageID"))

    notes = []
    for role, pods in roles.items():
        for status in _started(pods):
            told = f"The {role}'s container {status['name']} runs {status['image']} ({status['imageID']})"
            meant = [each for each in loaded if _is_named(_repository(status["image"]), _repository(each), "")]
            if meant and not is_loaded(status):
                raise StartError(f"{told}, but {meant[0]} was loaded. {_ADVICE}")
            notes.append(f"{told}, which the kit {'loaded' if is_loaded(status) else 'did not load'}.")
    if loaded and notes and not any(map(is_loaded, _started(others))):
        raise StartError("\n".join([f"No pod runs {' or '.join(loaded)}, which was loaded. {_ADVICE}", *notes]))
    return list(dict.fromkeys(notes))


def _started(pods: Sequence[Obj]) -> Iterator[Obj]:
    return (status for pod in pods for status in container_statuses(pod) if status.get("imageID"))


def _is_named(full: str, image: str, default_tag: str = ":latest") -> bool:
    """A node spells out the default registry, which a user may leave out."""
    return f"/{full}".endswith(f"/{image}{default_tag * (_repository(image) == image)}")


def _repository(image: str) -> str:
    return re.sub(r"(:[\w.-]+)?(@.*)?$", "", image, count=1)
