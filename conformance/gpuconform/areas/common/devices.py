"""How an area tells the rules about whole nodes that its pods also need room on particular GPUs."""

import abc
from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar

from gpuconform.judge.conditions import Seen
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import Obj


class DeviceAccounting(abc.ABC):
    """A second base for the class of such an area. A failure of one of its pods is filed under these ids."""

    progress_rules: ClassVar[Mapping[str, str]]
    """The next three ids, each with what it expects in words."""
    binding_rule: ClassVar[str]
    """A pod that fits is bound."""
    lock_rule: ClassVar[str]
    """A pod that fits only locked nodes is bound."""
    preemption_rule: ClassVar[str]
    """A pod that fits once victims are gone is bound."""
    gang_rule: ClassVar[str]
    """No member of a gang is bound unless its quorum fits."""

    @abc.abstractmethod
    def unlisted_resources(self, view: View) -> Collection[str]:
        """What its pods ask for but no node lists."""

    @abc.abstractmethod
    def accounts_for(self, view: View, pod: Obj) -> bool: ...

    @abc.abstractmethod
    def room_for(self, view: View, node: Obj, pod: Obj, holders: Sequence[Obj], *, plain: bool) -> int:
        """How many copies of the pod fit beside the holders: under every policy if `plain`, and else under any."""

    @abc.abstractmethod
    def is_locked(self, view: View, node: Obj) -> bool: ...

    @abc.abstractmethod
    def owes_preemption(self, view: View, pod: Obj) -> bool:
        """Whether the target has claimed to evict others for a single pod like this one."""

    @abc.abstractmethod
    def misplacement(self, view: View, pod: Obj) -> dict[str, Seen]:
        """By requirement, what is wrong with the GPUs that a pod has just been bound to."""


def accountings(view: View) -> list[DeviceAccounting]:
    return [area for area in view.areas if isinstance(area, DeviceAccounting)]


def accounting_for(view: View, pod: Obj) -> DeviceAccounting | None:
    return next((each for each in accountings(view) if each.accounts_for(view, pod)), None)


def unlisted_resources(view: View) -> set[str]:
    if "unlisted" not in view.memo:
        view.memo["unlisted"] = {name for each in accountings(view) for name in each.unlisted_resources(view)}
    known: set[str] = view.memo["unlisted"]
    return known
