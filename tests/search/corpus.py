"""`python tests/search/corpus.py` adds generated plans to each area's `corpus.toml`, up to the counts below.

Target files may name a stored case, so none is changed. Each new one has the most new pairs of steps for its cost.
"""

import itertools
import json
import tempfile
from pathlib import Path

import gpuconform
from gpuconform.areas.common.corpus import read_corpus
from gpuconform.engine.plans import do
from gpuconform.engine.registry import planners
from gpuconform.engine.targets import load_target
from gpuconform.search.coverage import Coverage
from gpuconform.search.generate import cost_of, drafts

GANG = '[gang]\ndialect = "volcano"\n'
ALL_OF_GANG = GANG + 'features = ["node-fit", "member-quorum", "min-member", "preemption", "preemption-policy"]\n'
SHARE = '[share]\ndialect = "volcano"\n'
ALL_OF_SHARE = SHARE + (
    'features = ["health", "multi-container", "init-container", "api-faults", "preemption", "gang", "whole-card"]\n'
)
COUNTS = {
    "gangs": [(GANG, 5), (GANG + 'features = ["node-fit", "preemption"]\n', 9), (ALL_OF_GANG, 13)],
    "shares": [(SHARE, 3), (GANG + ALL_OF_SHARE, 7)],
    "claims": [('[claims]\ndialect = "cozystack"\n', 5)],
}
"""Plans are made up for each target in turn, until there are so many. None has processes, so none gets a fault."""
CANDIDATES, MOST_COST, MOST_SHARES = 4000, 6, 9

NEEDS = {
    "gangs": {
        "gang.node-fit": "resize cordon taint reopen remove rejoin down up on= cpu= memory= gated= refused=",
        "gang.min-member": "quorum=",
        "gang.member-quorum": "present=",
        "gang.preemption-policy": "preempts=",
    },
    "shares": {
        "share.init-container": "init= sidecar=",
        "share.whole-card": "whole",
        "share.health": "sick",
        "share.api-faults": "refused=",
        "share.gang": "gang",
        "gang.core": "gang",
    },
}
"""The kinds of step that need each feature. A priority needs none: it is left out where nobody preempts."""
SIZES = ("gpus", "second", "sidecar", "init")


def path_of(planner):
    return Path(gpuconform.__file__).parent / "areas" / planner.fixture.area / "corpus.toml"


def features_of(plan):
    name, steps, kinds = plan.planner.name, plan.steps, Coverage([plan]).kinds
    features = {feature for feature, needing in NEEDS.get(name, {}).items() if kinds.keys() & needing.split()}
    if name == "gangs" and kinds["node"] > 1 and any(f"{each}=" in kinds for each in SIZES):
        features.add("gang.node-fit")
    if name == "shares" and any(each.verb == "pods" and len(each.args) > 2 for each in steps):
        features.add("share.multi-container")
    if any(each.keywords.get("of", "").startswith("g") for each in steps):
        features.add("gang.member-quorum")
    return sorted(features)


def is_worth_storing(plan):
    """It is cheap, waits out no grace, has no step on a node that is gone, and ends by asking for what is left."""
    kinds = Coverage([plan]).kinds
    if cost_of(plan) > MOST_COST or any(each.verb == "gang" and "refused" in each.keywords for each in plan.steps):
        return False
    if plan.planner.name == "shares" and _count_of_shares(plan) > MOST_SHARES:
        return False
    troubles = {}
    for step in plan.steps:
        verb, node = step.verb, next(iter(step.args), "")
        if verb in ("node", "rejoin"):
            troubles[node] = set()
        elif node in troubles:
            undone = {"reopen": {"cordon", "taint"}, "up": {"down"}}.get(verb)
            if "remove" in troubles[node] or (undone and not undone & troubles[node]):
                return False
            troubles[node] = troubles[node] - undone if undone else troubles[node] | ({verb} - {"resize"})
    if plan.planner.name == "claims":
        return "resize" not in kinds
    return plan.steps[-1] == do.top_up(alone=True) and not all(troubles.values()) and _has_room_for_each(plan)


def _count_of_shares(plan):
    """They are bound one at a time, and `top_up` asks for one on each card."""
    counts = {"node": lambda step: len(step.args) - 1, "gang": lambda step: step.args[1]}
    made = (each for each in plan.steps if each.verb in plan.planner.makers)
    return sum(counts.get(each.verb, lambda step: step.keywords.get("count", 1))(each) for each in made)


def _has_room_for_each(plan):
    """Work that could not fit even the empty nodes shows little."""
    nodes = [each.args[1:] for each in plan.steps if each.verb == "node"]
    for step in (each for each in plan.steps if each.verb in ("gang", "pods")):
        more = step.keywords
        if plan.planner.name == "gangs":
            size = more.get("sidecar", 0) + max(more.get("gpus", 1) + more.get("second", 0), more.get("init", 0))
        else:
            size = more.get("share") or more.get("sidecar", 0) + max(sum(step.args[1:]), more.get("init", 0))
        needed = more.get("quorum", step.args[1]) if step.verb == "gang" else 1
        if sum(room // size for node in nodes for room in node) < needed:
            return False
    return True


def target_of(tables, folder):
    (folder / "t.toml").write_text(f'name = "x"\n{tables}')
    return load_target(str(folder / "t.toml"))


def extend(planner, folder):
    path = path_of(planner)
    if not path.exists():
        path.write_text("# Generated scenarios, chosen for the pairs of steps that they cover.\n")
    stored = [each.plan for each in read_corpus(planner, path).values()]
    coverage = Coverage(stored)
    for tables, count in COUNTS[planner.name]:
        candidates = itertools.islice(drafts(target_of(tables, folder), planner, 0), CANDIDATES)
        candidates = list(filter(is_worth_storing, candidates))
        while len(stored) < count:
            stored.append(best := max(candidates, key=lambda plan: coverage.novelty(plan) / cost_of(plan)))
            coverage.add(best)
            steps = "".join(f"{each}\n" for each in best.steps)
            with path.open("a") as file:
                file.write(f"\n[g{len(stored):02}]\nfeatures = {json.dumps(features_of(best))}\n")
                file.write(f"steps = '''\n{steps}'''\n")
    print(planner.name, coverage.share_of(Coverage(drafts_of_all(planner, folder))))


def drafts_of_all(planner, folder):
    return itertools.islice(drafts(target_of(COUNTS[planner.name][-1][0], folder), planner, 0), CANDIDATES)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for each in COUNTS:
            extend(planners()[each], Path(scratch))
