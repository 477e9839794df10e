"""The workers of `gpuconform run`: deals them one scenario at a time, and adds more while the cores are idle."""

import collections
import threading
from collections.abc import Mapping
from typing import Any

import pytest
from xdist.scheduler import LoadScheduling

from gpuconform.config.target import Target
from gpuconform.engine.dealing import Work, choose, in_order
from gpuconform.engine.durations import expected_seconds
from gpuconform.engine.load import Load
from gpuconform.engine.scenario import Scenario
from gpuconform.pytest_plugin.collection import scenario_of
from gpuconform_clusters import interrupts

_TICK = 1
_NOTHING = Work(0)


class Team:
    def __init__(self, target: Target, most: int) -> None:
        self._target = target
        self._most = most
        self._work: dict[str, Work] = {}
        self._ended = threading.Event()

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        scenarios = {item.nodeid: scenario for item in session.items if (scenario := scenario_of(item))}
        seconds = expected_seconds(scenarios.values(), self._target)
        counts = collections.Counter(each.requirement.id for each in scenarios.values() if each.round <= 1)
        for name, each in scenarios.items():
            self._work[name] = Work(seconds[each.requirement.id] / counts[each.requirement.id], _set_up_of(each))

    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: object) -> "_Dealer":
        dealer = _Dealer(config, log, self._work)
        if self._most > dealer.numnodes:
            self._keep_adding(config.pluginmanager.getplugin("dsession"), dealer)
        return dealer

    def pytest_unconfigure(self) -> None:
        self._ended.set()

    def _keep_adding(self, session: Any, dealer: "_Dealer") -> None:
        """xdist adds a worker only for one that died, so this uses that way. It has to be on xdist's own thread."""
        load = Load()

        def add_workers() -> None:
            running = len(session._active_nodes)
            further = min(load.further_workers(running), min(self._most, len(dealer.pending) // 2) - running)
            for _ in range(further):
                if not (session.shuttingdown or interrupts.is_pending()):
                    session._clone_node(next(iter(session._active_nodes)))

        def tick() -> None:
            while not self._ended.wait(_TICK):
                session.queue.put(("gpuconform_tick", {}))

        session.worker_gpuconform_tick = add_workers
        threading.Thread(target=tick, name="load", daemon=True).start()


def _set_up_of(scenario: Scenario) -> tuple[str, ...]:
    return (*["proxy"] * scenario.proxy, *sorted(scenario.controllers))


class _Dealer(LoadScheduling):  # type: ignore[misc]
    """A worker holds two at most, since xdist begins a test only when it knows the next."""

    collection: list[str] | None

    def __init__(self, config: pytest.Config, log: object, work: Mapping[str, Work]) -> None:
        super().__init__(config, log)
        self._by_name = work
        self._work: list[Work] = []
        self._last: dict[object, Work] = {}

    def schedule(self) -> None:
        if self.collection is None:
            if not self._check_nodes_have_same_collection():
                return
            self.collection = next(iter(self.node2collection.values()))
            self._work = [self._by_name.get(name, _NOTHING) for name in self.collection]
            self.pending[:] = in_order(self._work, len(self.nodes))
            for node in self.nodes[: len(self.pending)]:
                self._deal(node)
        for node in self.nodes:
            self.check_schedule(node)

    def check_schedule(self, node: Any, duration: float = 0) -> None:
        if node.shutting_down or node not in self.node2collection:
            return
        while self.pending and len(self.node2pending[node]) < 2:
            self._deal(node)
        if not self.pending:
            for each in (each for each in self.nodes if not each.shutting_down):
                each.shutdown()

    def _deal(self, node: Any) -> None:
        others = [self._last[each] for each in self.nodes if each is not node and each in self._last]
        index = self.pending.pop(choose([self._work[n] for n in self.pending], self._last.get(node, _NOTHING), others))
        self._last[node] = self._work[index]
        self.node2pending[node].append(index)
        node.send_runtest_some([index])
