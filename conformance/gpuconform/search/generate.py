"""Hypothesis makes up worlds and steps, within the features that a target claims.

Each plan uses only some kinds of step. Bugs that need the same kind several times are found sooner that way than when
every plan has a little of everything.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import hypothesis
import hypothesis.configuration
from hypothesis import strategies as st

from gpuconform.search.faults import faults_for, has_proxy
from gpuconform.search.plans import Plan, Step, do
from gpuconform.steps.faults import AT_ANY_TIME
from gpuconform.steps.pods import PRIORITIES
from gpuconform.target.model import Target
from gpuconform_clusters.cache import cache_folder

T = TypeVar("T")
Move = Callable[[], Step | None]
_BATCH = 60
_MOST_NODES = 4


class _Writer:
    """Writes one plan. It knows what it has named so far, and nothing of what the implementation will have done."""

    area: str

    def __init__(self, draw: st.DrawFn, target: Target) -> None:
        self.target = target
        self.nodes: list[str] = []
        self._draw = draw
        self._serial = itertools.count(1)

    def plan(self) -> Plan:
        steps: list[Step | None] = [*self.opening()]
        moves = [*self.usual_moves(), *(move for move in self.other_moves() if self.chance(40))]
        faults = self._faults() if self.chance(65) else []
        for _ in range(self.number(2, 3)):
            steps.append(self._fault(faults) if faults and self.chance(60) else do.check())
            steps += [self.pick(self.usual_moves())(), *(self.pick(moves)() for _ in range(self.number(0, 3)))]
        return Plan(self.area, ()).of(filter(None, [*steps, *self.closing()]))

    def number(self, least: int, most: int) -> int:
        return self.pick(range(least, most + 1))

    def pick(self, options: Sequence[T]) -> T:
        return self._draw(st.sampled_from(options))

    def chance(self, percent: int) -> bool:
        return self.number(0, 19) * 5 >= 100 - percent

    def name(self, letter: str) -> str:
        return f"{letter}{next(self._serial)}"

    def node(self) -> Step | None:
        if len(self.nodes) >= _MOST_NODES:
            return None
        self.nodes.append(f"n{len(self.nodes) + 1}")
        return Step("node", (self.nodes[-1], *self.node_size()))

    def on_node(self, *verbs: str) -> Move:
        return lambda: Step(self.pick(verbs), (self.pick(self.nodes),))

    def opening(self) -> list[Step | None]:
        return [self.node() for _ in range(self.pick((1, 1, 2, 2, 3)))]

    def closing(self) -> list[Step]:
        return []

    def node_size(self) -> list[int]:
        raise NotImplementedError

    def usual_moves(self) -> list[Move]:
        """One of these follows each fault, since they call for writes."""
        raise NotImplementedError

    def other_moves(self) -> list[Move]:
        raise NotImplementedError

    def writes(self) -> list[str]:
        """The kinds of write that a fault may wait for."""
        raise NotImplementedError

    def _faults(self) -> list[str]:
        return faults_for(self.target, self.area) if has_proxy(self.target, self.area) else []

    def _fault(self, kinds: list[str]) -> Step:
        kind = self.pick([*kinds, *(each for each in kinds if each in AT_ANY_TIME)])
        if kind in AT_ANY_TIME and self.area != "plugin" and self.chance(50):
            return Step("fault", (kind,))
        return Step("fault", (kind,), _given(at=self.pick(self.writes()), nth=self.pick((0, 0, 2, 3))))


def _given(**keywords: Any) -> dict[str, Any]:
    """Leaves out what stands for a default, so that a saved scenario is short."""
    return {key: value for key, value in keywords.items() if value}


class _Pods(_Writer):
    table: str

    def __init__(self, draw: st.DrawFn, target: Target) -> None:
        super().__init__(draw, target)
        self.works: list[str] = []
        self._has_priorities = self.claims("preemption") and self.chance(50)

    def claims(self, feature: str) -> bool:
        return self.target.claims_feature(self.table, feature)

    def work(self, letter: str) -> str:
        self.works.append(self.name(letter))
        return self.works[-1]

    def priority(self) -> int:
        """Later work tends to be more urgent, or there would be little to preempt."""
        return self.pick((0, *PRIORITIES[1 : len(self.works)])) if self._has_priorities else 0

    def end(self) -> Step | None:
        if not self.works:
            return None
        how = self.pick(([], ["force"], ["succeed"], ["fail"]))
        return Step("end", (self.pick(self.works), *how), _given(pods=self.pick((0, 0, 1))))

    def replace(self) -> Step | None:
        return Step("replace", (self.pick(self.works),)) if self.works else None

    def opening(self) -> list[Step | None]:
        return [*super().opening(), *(self.pick(self.usual_moves()[:-1])() for _ in range(self.number(0, 2)))]

    def other_moves(self) -> list[Move]:
        return [self.end, self.replace, do.linger, self.node, self.on_node("remove")]

    def closing(self) -> list[Step]:
        return [do.top_up()] if self.chance(80) else []


class _Gangs(_Pods):
    area, table = "gangs", "gang"

    def node_size(self) -> list[int]:
        return [self.number(1, 7)]

    def gang(self) -> Step:
        size = self.pick((2, 2, 3, 3, 4, 5, 7))
        name = self.work("g")
        keywords = _given(
            gpus=self.pick((0, 0, 0, 2, 3)),
            quorum=self.claims("min-member") and self.chance(25) and self.number(1, size - 1),
            present=self.claims("member-quorum") and self.chance(15) and self.number(1, size - 1),
            priority=self.priority(),
        )
        if self.claims("preemption-policy") and keywords.get("priority") == PRIORITIES[-1] and self.chance(25):
            keywords["preempts"] = False
        return Step("gang", (name, size), keywords)

    def pods(self) -> Step:
        name = self.work("p")
        keywords = _given(
            gpus=self.pick((0, 0, 2, 3, 5)),
            priority=self.priority(),
            on=self.claims("node-fit") and self.chance(15) and self.pick(self.nodes),
        )
        return Step("pods", (name, self.number(1, 3)), keywords)

    def resize(self) -> Step:
        return Step("resize", (self.pick(self.nodes), self.number(0, 7)))

    def usual_moves(self) -> list[Move]:
        return [self.gang, self.gang, self.pods, self.end]

    def other_moves(self) -> list[Move]:
        if not self.claims("node-fit"):  # a quota counts no nodes
            return [self.end, self.replace, do.linger, self.node]
        return [*super().other_moves(), self.resize, self.on_node("cordon", "taint", "reopen")]

    def writes(self) -> list[str]:
        admits = "bind pods" if self.claims("node-fit") else self.pick(("bind pods", "update pods"))
        return [admits, admits, *["delete pods"] * self._has_priorities]


class _Shares(_Pods):
    area, table = "shares", "share"

    def node_size(self) -> list[int]:
        dialect, count = self.target.areas.share_dialect, self.number(1, 3)
        sizes = (7, 11, 13, 16, 23)
        if dialect and dialect.lists_cards and self.chance(50):
            return [self.pick(sizes) for _ in range(count)]
        return [self.pick(sizes)] * count

    def pods(self) -> Step:
        name = self.work("p")
        sizes = [self.number(1, 13), *[self.number(1, 5)] * (self.claims("multi-container") and self.chance(20))]
        keywords = _given(
            count=self.pick((0, 0, 2, 3)),
            init=self.claims("init-container") and self.chance(10) and self.number(1, 13),
            priority=self.priority(),
            on=self.chance(10) and self.pick(self.nodes),
        )
        return Step("pods", (name, *sizes), keywords)

    def whole(self) -> Step:
        return Step("whole", (self.work("w"), self.number(1, 2)), _given(count=self.pick((0, 2))))

    def gang(self) -> Step:
        name = self.work("g")
        return Step("gang", (name, self.number(2, 3)), _given(share=self.number(1, 11), priority=self.priority()))

    def sick(self) -> Step:
        return Step("sick", (self.pick(self.nodes), *self.pick(([], [0], [1], [0, 1], [0, 2]))))

    def usual_moves(self) -> list[Move]:
        return [self.pods, self.pods, self.pods, self.end]

    def other_moves(self) -> list[Move]:
        dialect = self.target.areas.share_dialect
        assert dialect
        return [
            *super().other_moves(),
            *[self.whole] * (self.claims("whole-card") and bool(dialect.resources.cards)),
            *[self.gang] * (self.claims("gang") and bool(self.target.file.gang)),
            *[self.sick] * (self.claims("health") and bool(dialect.health)),
        ]

    def writes(self) -> list[str]:
        locks = ["update nodes"] * self.claims("node-lock")
        return ["bind pods", "bind pods", "update pods", *locks, *["delete pods"] * self._has_priorities]


class _Claims(_Writer):
    area = "claims"

    def __init__(self, draw: st.DrawFn, target: Target) -> None:
        super().__init__(draw, target)
        self._claims: list[str] = []
        self._vms: list[str] = []
        self._counts = [self.pick((1, 1, 2, 3)) for _ in range(self.number(2, 3))]

    def node_size(self) -> list[int]:
        """Often just enough for the first set, or just too little."""
        return [self.pick((*[sum(self._counts)] * 3, sum(self._counts) - 1, self.number(1, 7), 9))]

    def opening(self) -> list[Step | None]:
        return [*super().opening(), *map(self.claim, self._counts), self.vm(self._claims)]

    def closing(self) -> list[Step]:
        """An order that fits, which a controller that has stopped listening does not serve."""
        return [do.check(), do.node("spare", 1), self.claim(1)]

    def claim(self, count: int = 0) -> Step:
        self._claims.append(self.name("c"))
        count = count or self.pick((1, 1, 2, 3))
        return Step("claim", (self._claims[-1], *[count] * (count > 1)))

    def vm(self, claims: Sequence[str] = ()) -> Step:
        named = claims or sorted({self.pick(self._claims) for _ in range(self.number(1, 3))})
        self._vms.append(self.name("vm"))
        return Step("vm", (self._vms[-1], *named), _given(template=self.chance(20) and self.number(1, 2)))

    def usual_moves(self) -> list[Move]:
        return [self.claim, self.node, self.on_node("remove", "down")]

    def other_moves(self) -> list[Move]:
        return [
            self.vm,
            self.on_node("cordon", "cordon", "taint", "reopen"),
            self.on_node("up"),
            lambda: Step("resize", (self.pick(self.nodes), self.number(0, 7))),
            lambda: Step("delete", (self.pick(self._claims),)),
            lambda: Step("start", (self.pick(self._vms),)),
            lambda: Step(self.pick(("start", "stop")), (self.pick(self._vms),)),
        ]

    def writes(self) -> list[str]:
        dialect = self.target.areas.claims_dialect
        assert dialect
        return [*[f"update {dialect.claim_kind.plural}/status"] * 4, "update pods"]


class _Plugin(_Writer):
    area = "plugin"

    def __init__(self, draw: st.DrawFn, target: Target) -> None:
        super().__init__(draw, target)
        self._cards = self.number(1, 4)
        self._free = [16] * self._cards
        self._pods: dict[str, tuple[int, int]] = {}

    def opening(self) -> list[Step | None]:
        return [do.node("n1", self._cards, mib=self.pick((16384, 23028, 46068, 81559)))]

    def pod(self) -> Step | None:
        def claims(feature: str) -> bool:
            return self.target.claims_feature("share", feature)

        section, card = self.target.areas.share, self.number(0, self._cards - 1)
        assert section
        sizes = [self.number(1, 7) for _ in range(self.pick((1, 1, 2, 3)) if claims("multi-container") else 1)]
        init = claims("init-container") and self.chance(20) and self.number(1, 7)
        needed = sum(sizes) + init if section.memory else 16
        if needed > self._free[card] or not (section.memory or (len(sizes), init) == (1, 0)):
            return None
        name = self.name("p")
        self._free[card] -= needed
        self._pods[name] = card, needed
        return Step("pod", (name, *sizes), _given(card=card, init=init, slow=self.chance(25)))

    def end(self) -> Step | None:
        if not self._pods:
            return None
        name = self.pick(list(self._pods))
        card, size = self._pods.pop(name)
        self._free[card] += size
        return Step("end", (name,))

    def stray(self) -> Step | None:
        size = self.pick([size for _, size in self._pods.values() if size < 8] or [1])
        return Step("stray", (self.name("s"), size)) if max(self._free) >= size else None

    def usual_moves(self) -> list[Move]:
        return [self.pod, self.pod]

    def other_moves(self) -> list[Move]:
        return [self.end, self.stray]

    def writes(self) -> list[str]:
        return ["update pods", "update pods", *["update nodes"] * self.target.claims_feature("share", "node-lock")]


_WRITERS = {each.area: each for each in (_Gangs, _Shares, _Claims, _Plugin)}


def plans(target: Target, area: str, seed: int) -> Iterator[Plan]:
    """Endless, with no plan twice, and the same for the same seed."""

    @st.composite
    def strategy(draw: st.DrawFn) -> Plan:
        return _WRITERS[area](draw, target).plan()

    hypothesis.configuration.set_hypothesis_home_dir(cache_folder() / "hypothesis")  # and not the user's folder
    seen: set[str] = set()
    for batch in itertools.count():
        for plan in _examples(strategy(), f"{seed}/{area}/{batch}"):
            if str(plan) not in seen:
                seen.add(str(plan))
                yield plan


def _examples(strategy: st.SearchStrategy[Plan], seed: str) -> list[Plan]:
    """Hypothesis begins with the simplest, and follows an example with near copies. A run is too dear for either."""
    found: list[Plan] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=_BATCH,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def collect(plan: Plan) -> None:
        found.append(plan)

    collect()
    return found[10::5]
