"""Devices and requests as a scenario describes them, and their spelling in the API."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from gpuconform.areas.dra import selectors
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import merge_patch, one_of

DRIVER = "devices.gpuconform.io"
"""Of the devices that the kit publishes. No node runs it."""
TAINT_KEY = f"{DRIVER}/overheated"
ALL = 0
"""As the `count` of a request: every device of the node that matches."""
_QUARTERS = range(4)
# A toleration with no effect covers both for a scheduler, but the eviction controller heeds only one that names it.
_TOLERATIONS = [{"key": TAINT_KEY, "operator": "Exists", "effect": each} for each in ("NoSchedule", "NoExecute")]
# The API server compares parameters byte by byte, and refuses a patch of a claim whose own were written with spaces.
_CONFIG = {"opaque": {"driver": DRIVER, "parameters": {}}}


@dataclass(frozen=True)
class Device:
    """One entry of a ResourceSlice."""

    name: str
    type: str = "gpu"
    """The class of this name selects it."""
    memory: str = "16Gi"
    attributes: Mapping[str, str] = field(default_factory=dict)
    card: str = ""
    """The counter set of which it is a partition."""
    quarters: Sequence[int] = ()
    """The counters of that set which it consumes."""
    shareable: bool = False
    policy: Obj | None = None
    """The `requestPolicy` of its memory."""
    taint: str = ""
    """The effect of its taint: `NoSchedule` or `NoExecute`."""

    def spelt(self) -> Obj:
        attributes = {name: {"string": value} for name, value in {"type": self.type, **self.attributes}.items()}
        fields = {
            "attributes": attributes,
            "capacity": {"memory": {"value": self.memory, "requestPolicy": self.policy}},
            "consumesCounters": [{"counterSet": self.card, "counters": _counters(self.quarters)}]
            if self.card
            else None,
            "allowMultipleAllocations": self.shareable or None,
            "taints": [{"key": TAINT_KEY, "effect": one_of(self.taint, "NoSchedule", "NoExecute")}]
            if self.taint
            else None,
        }
        return merge_patch({"name": self.name}, fields)


def gpus(count: int, *, prefix: str = "gpu", **attributes: str) -> list[Device]:
    """Equal devices, named `gpu-0`, `gpu-1` and so on."""
    return [Device(f"{prefix}-{n}", attributes=attributes) for n in range(count)]


def card(name: str, *, shareable: bool = False) -> list[Device]:
    """A card of 16Gi that is offered whole, as 2 halves and as 4 quarters. The attribute `profile` says which."""

    def part(profile: str, suffix: str, quarters: Sequence[int]) -> Device:
        attributes, type_ = {"profile": profile, "parentUUID": name}, "gpu" if profile == "whole" else "mig"
        return Device(name + suffix, type_, f"{4 * len(quarters)}Gi", attributes, name, quarters, shareable)

    halves = [part("half", f"-half-{n}", _QUARTERS[2 * n : 2 * n + 2]) for n in range(2)]
    return [part("whole", "", _QUARTERS), *halves, *(part("quarter", f"-quarter-{n}", [n]) for n in _QUARTERS)]


def counter_sets(devices: Sequence[Device]) -> list[Obj]:
    names = dict.fromkeys(each.card for each in devices if each.card)
    return [{"name": name, "counters": _counters(_QUARTERS)} for name in names]


def _counters(quarters: Sequence[int]) -> Obj:
    return {f"memory-slice-{n}": {"value": "1"} for n in quarters}


@dataclass(frozen=True)
class Request:
    """One request of a claim, or one alternative of a list."""

    count: int = 1
    of: str = "gpu"
    """Its device class, by the short name."""
    where: Mapping[str, str] = field(default_factory=dict)
    """Attributes that each device has to have."""
    memory: str = ""
    """The least that each device has to have."""
    share: str = ""
    """How much of a shareable device's memory it takes."""
    admin: bool = False
    tolerates: bool = False

    def spelt(self, class_name: Callable[[str], str]) -> Obj:
        chosen = [selectors.equals(DRIVER, name, value) for name, value in self.where.items()]
        chosen += [selectors.at_least(DRIVER, "memory", self.memory)] if self.memory else []
        fields = {
            "selectors": chosen or None,
            "allocationMode": "ExactCount" if self.count else "All",
            "count": self.count or None,
            "capacity": {"requests": {"memory": self.share}} if self.share else None,
            "adminAccess": self.admin or None,
            "tolerations": _TOLERATIONS if self.tolerates else None,
        }
        return merge_patch({"deviceClassName": class_name(self.of)}, fields)


def partitions(profile: str, count: int = 1, *, share: str = "", **where: str) -> Request:
    """A request for a `whole` card, a `half` or a `quarter`."""
    of = "gpu" if one_of(profile, "whole", "half", "quarter") == "whole" else "mig"
    return Request(count, of, {"profile": profile, **where}, share=share)


Wish = Request | Mapping[str, Request]
"""A request, or a prioritized list of them by name."""


def claim_spec(wishes: Sequence[Wish], class_name: Callable[[str], str], match: str = "") -> Obj:
    """The requests are named `r1`, `r2` and so on. It has a configuration, which its allocation has to repeat."""
    requests = [
        {"name": f"r{n}", "exactly": wish.spelt(class_name)}
        if isinstance(wish, Request)
        else {"name": f"r{n}", "firstAvailable": [{"name": k, **v.spelt(class_name)} for k, v in wish.items()]}
        for n, wish in enumerate(wishes, 1)
    ]
    constraints = {"constraints": [{"matchAttribute": f"{DRIVER}/{match}"}]} if match else {}
    return {"devices": {"requests": requests, "config": [_CONFIG], **constraints}}


def class_spec(type_: str) -> Obj:
    chosen = [selectors.of_driver(DRIVER), selectors.equals(DRIVER, "type", type_)]
    return {"selectors": chosen, "config": [_CONFIG]}


def allocation_on(node: str, results: Sequence[Obj]) -> Obj:
    """The `status.allocation` that a scheduler writes for devices of one node."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    return {"devices": {"results": list(results)}, "nodeSelector": {"nodeSelectorTerms": [term]}}
