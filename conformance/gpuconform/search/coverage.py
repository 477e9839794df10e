"""Which kinds of step, and which pairs of them, some plans have had."""

import collections
from collections.abc import Iterable, Iterator

from gpuconform.engine.plans import Plan

Pair = tuple[str, str]


def pairs_of(plan: Plan) -> set[Pair]:
    """Each kind with each that comes later in the plan, or in the same step."""
    earlier, pairs = set[str](), set[Pair]()
    for kinds in map(plan.planner.kinds, plan.steps):
        pairs |= {(first, then) for then in kinds for first in earlier | (kinds - {then})}
        earlier |= kinds
    return pairs


class Coverage:
    def __init__(self, plans: Iterable[Plan] = ()) -> None:
        self.kinds = collections.Counter[str]()
        """How many steps were of each."""
        self.pairs = collections.Counter[Pair]()
        """How many plans had each."""
        self.steps = 0
        for plan in plans:
            self.add(plan)

    def add(self, plan: Plan) -> None:
        self.kinds.update(kind for step in plan.steps for kind in plan.planner.kinds(step))
        self.pairs.update(pairs_of(plan))
        self.steps += len(plan.steps)

    def novelty(self, plan: Plan) -> float:
        """One for each new pair, and much less for each that is known."""
        return sum(1 / (1 + self.pairs[pair]) ** 3 for pair in sorted(pairs_of(plan)))

    def share_of(self, possible: "Coverage") -> str:
        kinds, pairs = possible.kinds + self.kinds, possible.pairs + self.pairs
        return f"{len(self.kinds)} of {len(kinds)} kinds of step, and {len(self.pairs)} of {len(pairs)} pairs of them"

    def chart(self, possible: "Coverage") -> Iterator[str]:
        """A row for each kind that has run: how often, and a mark under the number of each kind that came after it."""
        kinds = sorted(self.kinds)
        if missing := sorted(possible.kinds.keys() - self.kinds.keys()):
            yield f"Never ran: {', '.join(missing)}."
        if not kinds:
            return
        yield "Columns are numbered as the rows. `#`: that kind came later in a scenario. `.`: it could have."
        width, numbers = max(map(len, kinds)), range(1, len(kinds) + 1)
        yield f"{'':{width + 10}}{''.join(str(n // 10) if n % 10 == 0 else ' ' for n in numbers)}".rstrip()
        yield f"   {'kind':{width}} steps {''.join(str(n % 10) for n in numbers)}"
        for number, first in zip(numbers, kinds, strict=True):
            marks = (
                "#" if (first, then) in self.pairs else ". "[(first, then) not in possible.pairs] for then in kinds
            )
            yield f"{number:2} {first:{width}} {self.kinds[first]:5} {''.join(marks)}".rstrip()
