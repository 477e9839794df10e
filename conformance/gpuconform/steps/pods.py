"""Steps for a scheduler: gangs and single pods that ask for GPUs, or for shares of cards."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gpuconform.cards import Ask
from gpuconform.checks import work_progress
from gpuconform.checks.gangs import GANG_LABEL
from gpuconform.checks.pods import is_gone, is_in_phase
from gpuconform.checks.work import works_of
from gpuconform.checks.work_room import admits, asks_of, free_mib, sick_cards
from gpuconform.drivers.gang import Gang
from gpuconform.drivers.gangs import Gangs
from gpuconform.drivers.shares import CardNode, Shares
from gpuconform.judge.conditions import Condition
from gpuconform.steps.base import ClusterSteps, step
from gpuconform.steps.faults import Fault
from gpuconform_clusters.api import ignoring
from gpuconform_clusters.kinds import NODE, POD, Obj
from gpuconform_fixtures.objects import allocatable_of, is_terminating, name_of, node_of

if TYPE_CHECKING:
    from gpuconform.world import World

PRIORITIES = (10, 40, 70)
"""Below 100, from where some schedulers treat a pod as not preemptible."""
_FILLER = 90
_UNROUND_MIB = 1021
_ENDINGS = {"delete": None, "force": None, "succeed": "Succeeded", "fail": "Failed"}


class PodSteps(ClusterSteps):
    expected = work_progress.EXPECTED

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._gangs: dict[str, Gang] = {}
        self._made: dict[str, tuple[int, Any]] = {}
        """By work: how many pods it should have, and what makes one more."""
        self._lingering = contextlib.ExitStack()
        self._lingers = False
        self._preempts = world.target.claims_feature(self.area, "preemption")
        self._hold = 0.0
        world.traffic.append(self._collect_orphans)

    @step
    def end(self, work: str, how: str = "delete", *, pods: int = 0) -> None:
        """`delete` or `force` all of its pods, or only so many. Those that run can also `succeed` or `fail`."""
        world, phase = self.world, _ENDINGS[how]
        if phase and not self._is_at_rest:
            self._rest()
        with world.frozen():
            record = works_of(world.state)[work]
            chosen = sorted(record.bound if phase else record.live, key=lambda pod: (not node_of(pod), name_of(pod)))
        for pod in chosen[: pods or None]:
            if phase:
                world.given(is_in_phase(pod, "Running") | is_gone(pod))
                with ignoring(404):
                    world.kubelet.finish(pod, phase)
            else:
                world.stage.delete(pod, grace=0 if how == "force" else None)
        if not (pods or phase):
            self._made.pop(work, None)
            if gang := self._gangs.pop(work, None):
                gang.members = []
                gang.delete()

    @step
    def replace(self, work: str) -> None:
        """Creates a new pod for each that the work lacks, as a controller would."""
        size, make = self._made.get(work, (0, None))
        with self.world.frozen():
            lacking = size - len(works_of(self.world.state)[work].live)
        for _ in range(lacking):
            make()

    @step
    def linger(self) -> None:
        """Until the implementation has had its turn at the next check, deleted pods stay terminating."""
        self._lingering.enter_context(self.world.kubelet.lingering())
        self._lingers = True

    @step
    def top_up(self) -> None:
        """Asks for exactly the room that is free, then for a little more, so a wrong account of either kind shows."""
        self._rest()
        serial = next(self._serial)
        if self._ask_for_the_rest(f"rest{serial}"):
            self._come_to_rest()
        self._ask_for_more(f"more{serial}")

    def _begin(self) -> None:
        self.world.stage.journal.note("steps", text=f"steps for {self.area}s begin")
        for value in (*PRIORITIES, _FILLER) if self._preempts else ():
            self.world.priority_class(value)
        if self.world.target.claims_feature(self.area, "preemption-policy"):
            self.world.priority_class(PRIORITIES[-1], preempts=False)
        self.world.settle()

    def _declare(self, name: str, quorum: int, priority: int, *, preempts: bool = True, alone: bool) -> None:
        text = f"{name} is " + ("single pods" if alone else f"a gang with a quorum of {quorum}")
        facts = {"quorum": quorum, "priority": priority * self._preempts, "preempts": preempts, "alone": alone}
        self.world.stage.journal.note("work", name=self._take(name), **facts, text=text)

    def _submit(self, name: str, size: int, present: int, quorum: int, priority: int, **shape: Any) -> None:
        """With a quorum of 0, the pods are no gang."""
        gangs = self.world.driver(Gangs)
        self._declare(name, quorum or 1, priority, preempts=shape.get("preempts", True), alone=not quorum)
        gang = self._gangs[name] = gangs.declare(
            quorum or size,
            name=name,
            alone=not quorum,
            priority=priority if self._preempts else None,
            short_timeout=gangs.claims("retry-after-timeout"),
            **shape,
        )
        if quorum and gang.shape.timeout:
            self._hold = max(self._hold, 2 * gang.shape.timeout + gangs.dialect.timeout.slack)
        self._made[name] = size, gang.add
        gang.add(present or size)

    def _pinned(self, node: str) -> Obj:
        return {"spec": {"nodeSelector": {"kubernetes.io/hostname": self.world.stage.name(node)}}} if node else {}

    def _open_nodes(self) -> dict[str, tuple[Obj, list[Obj]]]:
        """The nodes that take pods, each as it is now and with the pods that are staying on it."""
        sample = self.world.pod("sample")
        return {name: now for name in self._nodes if admits((now := self._now(name))[0], sample)}

    def _now(self, node: str) -> tuple[Obj, list[Obj]]:
        state, full = self.world.state, name_of(self._nodes[node])
        with self.world.frozen():
            return state.get(NODE, full) or {}, [pod for pod in state.pods_on(full) if not is_terminating(pod)]

    def _collect_orphans(self) -> None:
        """As the pod garbage collector does with the pods of a deleted node."""
        with self.world.frozen():
            gone = {name_of(node) for node in self.world.state.gone(NODE)}
            orphans = [pod for pod in self.world.state.all(POD) if node_of(pod) in gone] if gone else []
        for pod in orphans:
            self.world.stage.delete(pod, grace=0)

    def _may_lose_room(self) -> bool:
        """A dialect with timeouts holds room for a waiting gang, and may bind to it much later."""
        with self.world.frozen():
            waits = any(each.pending and not each.alone for each in works_of(self.world.state).values())
        return not (waits and self._hold)

    def _turn_under_denial(self, fault: Fault) -> None:
        if fault.hit and fault.hit.name:  # a denied creation has no name, so that of a probe may be denied too
            self._settle()
            self.world.wait_for_quiet()

    def _await_return(self) -> None:
        if not self.world.probes_may_block:
            self.world.settle()

    def _before_judging(self) -> None:
        self._collect_orphans()
        if self._lingers:
            self.world.wait_for_quiet()
            self._settle()
            self.world.wait_for_quiet()
            self._lingering.close()
            self._lingers = False

    def _rule(self, requirement: str, what: str) -> Condition:
        return work_progress.owes_nothing(requirement, what)

    def _allowance(self, requirement: str) -> tuple[float, float]:
        timing, rolls_back = self.world.timing, self.world.target.claims_feature("gang", "rollback")
        grace = timing.rollback_grace if rolls_back and requirement in ("TXN-11", "TXN-15", "TXN-16") else 0
        return max(grace, self._hold), timing.inventory_lag + timing.startup * self.world.probes_may_block

    def _ask_for_the_rest(self, name: str) -> bool:
        raise NotImplementedError

    def _ask_for_more(self, name: str) -> None:
        raise NotImplementedError


class GangSteps(PodSteps):
    area = "gang"

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._driver = world.driver(Gangs)
        self._sizes: dict[str, int] = {}

    @step
    def node(self, name: str, gpus: int) -> None:
        self._sizes[name] = gpus
        (self._nodes[name],) = self._driver.add_room([gpus], name=self._take(name))

    @step
    def resize(self, node: str, gpus: int) -> None:
        self._change(node, lambda obj: self.world.nodes.set_resources(obj, {self.world.gpu_resource: gpus}))

    @step
    def gang(
        self,
        name: str,
        size: int,
        *,
        gpus: int = 1,
        quorum: int = 0,
        present: int = 0,
        priority: int = PRIORITIES[0],
        preempts: bool = True,
    ) -> None:
        """Its quorum is its size, and all members are present, unless said otherwise. `replace` adds the others."""
        self._submit(name, size, present, quorum or size, priority, gpus=gpus, preempts=preempts)

    @step
    def pods(self, name: str, count: int = 1, *, gpus: int = 1, priority: int = PRIORITIES[0], on: str = "") -> None:
        """Pods of no gang. With `on`, they select that node."""
        self._submit(name, count, 0, 0, priority, gpus=gpus, patch=self._pinned(on))

    def _free(self, node: Obj, holders: Sequence[Obj]) -> int:
        resource = self.world.gpu_resource
        with self.world.frozen():
            used = sum(asks_of(self.world.state, pod)[resource] for pod in holders) // 1000
        return max(int(allocatable_of(node).get(resource, 0)) - used, 0)

    def _ask_for_the_rest(self, name: str) -> bool:
        free = {node: self._free(*now) for node, now in self._open_nodes().items()}
        if self._driver.claims("node-fit"):
            for node in filter(free.get, free):
                self.pods(name + node, gpus=free[node], on=node)
        elif any(free.values()):
            self.pods(name, sum(free.values()))
        return any(free.values())

    def _ask_for_more(self, name: str) -> None:
        self.pods(name)

    def _fill(self, node: str) -> list[Obj]:
        world, free = self.world, self._free(*self._now(node))
        patch = {"spec": {"priorityClassName": world.priority_class(_FILLER)}} if self._preempts else None
        pod = world.pod(f"filler-{next(self._serial)}", {world.gpu_resource: free}, patch=patch)
        return [world.plant(pod, self._nodes[node])] if free else []

    def _add_like(self, node: str, name: str) -> None:
        self.node(name, self._sizes[node])


class ShareSteps(PodSteps):
    """Sizes are in units of about a GiB. Where the dialect can spell it, the unit is an unround number of MiB."""

    area = "share"

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._driver = shares = world.driver(Shares)
        shares.unit = shares.dialect.units(_UNROUND_MIB) * shares.dialect.resources.unit_mib or shares.unit
        self._cards: dict[str, CardNode] = {}

    @step
    def node(self, name: str, *cards: int) -> None:
        self._cards[name] = self._driver.add_node(*cards, name=self._take(name))
        self._nodes[name] = self._cards[name].obj

    @step
    def pods(
        self, name: str, *sizes: int, count: int = 1, init: int = 0, priority: int = PRIORITIES[0], on: str = ""
    ) -> None:
        """Pods of no gang, with an app container for each size. With `on`, they select that node."""
        asks = [*([self._driver.ask(init, "init")] if init else []), *self._driver.request(*sizes)]
        self._singles(name, asks, count, priority, on)

    @step
    def whole(self, name: str, cards: int = 1, *, count: int = 1) -> None:
        """Pods that each ask for whole cards."""
        self._singles(name, [Ask(cards=cards)], count, PRIORITIES[0], "")

    @step
    def gang(self, name: str, size: int, *, share: int, priority: int = PRIORITIES[0]) -> None:
        self._submit(name, size, 0, size, priority, limits=self._driver.dialect.limits(self._driver.ask(share)))

    @step
    def sick(self, node: str, *cards: int) -> None:
        """Begins with a check. Then these cards of the node, and no others, are signalled unhealthy."""
        self._rest()
        if node in self._nodes and self._may_lose_room():
            name, note = self._cards[node].name, self.world.stage.journal.note
            cards = tuple(card for card in cards if card < len(self._cards[node].cards))
            still = [card for card in sick_cards(self.world.state, name) if card in cards]
            self._shake("nodes")
            note("sick", node=name, cards=still, text=f"cards {list(cards)} of {name} are about to be unhealthy")
            self._driver.signal_health(self._cards[node], cards or None)
            note("sick", node=name, cards=cards, text=f"cards {list(cards)} of {name} are known to be unhealthy")

    def _singles(self, name: str, asks: Sequence[Ask], count: int, priority: int, on: str) -> None:
        self._declare(name, 1, priority, alone=True)
        patch, serial = {"metadata": {"labels": {GANG_LABEL: name}}, **self._pinned(on)}, itertools.count()

        def make() -> None:
            self._driver.submit(*asks, name=f"{name}-{next(serial)}", priority=priority * self._preempts, patch=patch)

        self._made[name] = count, make
        self.replace(name)

    def _free(self, node: Obj, holders: Sequence[Obj]) -> list[int]:
        """By card, in units. Where cards are given whole, a card that is in use has none."""
        with self.world.frozen():
            return [mib // self._driver.unit for mib in free_mib(self.world.state, node, holders)]

    def _ask_for_the_rest(self, name: str) -> bool:
        """The largest first: then every policy leaves room for the others."""
        wanted = [
            (size, node, card)
            for node, now in self._open_nodes().items()
            for card, size in enumerate(self._free(*now))
            if size and card not in sick_cards(self.world.state, name_of(now[0]))
        ]
        for size, node, card in sorted(wanted, reverse=True):
            self.pods(f"{name}{node}c{card}", size, on=node)
        return bool(wanted)

    def _ask_for_more(self, name: str) -> None:
        self.pods(name, 1)

    def _fill(self, node: str) -> list[Obj]:
        free = self._free(*self._now(node))
        return [self._driver.plant(self._cards[node], card, size) for card, size in enumerate(free) if size]

    def _add_like(self, node: str, name: str) -> None:
        self.node(name, *(card.mib // self._driver.unit for card in self._cards[node].cards))
