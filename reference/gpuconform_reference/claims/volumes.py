"""Where a VMI's bound volumes let it run. A volume that is not bound yet follows the pod, and rules out no node."""

from collections.abc import Iterator, Mapping, Sequence

from gpuconform_reference.fields import Obj, dig, list_at

PLURALS = ("persistentvolumeclaims", "persistentvolumes")

Terms = tuple[Obj, ...]


def claim_names(vmi: Obj) -> Iterator[str]:
    """Of its PersistentVolumeClaims. That of a DataVolume has the DataVolume's name."""
    for volume in list_at(vmi, "spec", "volumes"):
        if name := dig(volume, "persistentVolumeClaim", "claimName") or dig(volume, "dataVolume", "name"):
            yield str(name)


def affinities(objects: Mapping[str, Sequence[Obj]]) -> dict[str, tuple[Terms, ...]]:
    """By the UID of a VMI, the required node affinity of each of its bound volumes."""
    terms = {
        volume["metadata"]["name"]: tuple(list_at(volume, "spec", "nodeAffinity", "required", "nodeSelectorTerms"))
        for volume in objects["persistentvolumes"]
    }
    bound = {
        (claim["metadata"]["namespace"], claim["metadata"]["name"]): terms.get(dig(claim, "spec", "volumeName"), ())
        for claim in objects["persistentvolumeclaims"]
    }
    return {
        vmi["metadata"]["uid"]: tuple(bound.get((vmi["metadata"]["namespace"], name), ()) for name in claim_names(vmi))
        for vmi in objects["virtualmachineinstances"]
    }
