"""The claims conditions and the CAP-01 invariant, on written histories."""

import pytest

from gpuconform.areas.claims import conditions as claims
from gpuconform.areas.claims import start_conditions
from gpuconform.areas.claims.dialect import ClaimsDialect
from gpuconform_clusters.kinds import POD
from histories import Story

RESOURCE = "example.com/gpu"


class ClaimStory(Story):
    def __init__(self):
        super().__init__("SET-04")
        self.dialect = self.view.tables[ClaimsDialect]
        self.n1 = self.node("n1", {RESOURCE: 3, "example.com/other": 3})
        for name, resource in (("gpu", RESOURCE), ("twin", RESOURCE), ("other", "example.com/other")):
            self.add(self.dialect.class_kind, self.dialect.new_class(name, resource, {}, [], stay=False))

    def claim(self, name, count, phase="Bound", class_name="gpu", **status):
        claim = self.add(self.dialect.claim_kind, self.dialect.new_claim(name, "ns", class_name, count))
        return self.change(claim, {"status": {"phase": phase, "nodeName": "n1", **status}})

    def resize(self, units):
        self.change(self.n1, {"status": {"allocatable": {RESOURCE: str(units)}}})


@pytest.fixture
def story():
    return ClaimStory()


@pytest.mark.parametrize(
    ("count", "class_name", "broken"),
    [(1, "gpu", []), (2, "gpu", ["CAP-01"]), (2, "twin", ["CAP-01"]), (2, "other", [])],
)
def test_units_add_up_by_resource(story, count, class_name, broken):
    story.claim("a", 2)
    story.claim("b", count, class_name=class_name)
    assert story.broken == broken


@pytest.mark.parametrize(("phase", "broken"), [("Bound", ["CAP-01"]), ("Attached", [])])
def test_lost_claim_holds_nothing_and_only_its_rebind_is_a_placement(story, phase, broken):
    lost = story.claim("a", 2, "Lost")
    story.claim("b", 2)
    assert story.broken == []
    story.change(lost, {"status": {"phase": phase}})
    assert story.broken == broken


@pytest.mark.parametrize(("key", "broken"), [("node.kubernetes.io/not-ready", []), ("example.com/mine", ["CAP-03"])])
def test_a_taint_that_the_node_controller_has_yet_to_lift_bars_no_claim(story, key, broken):
    story.note("steps", resource=RESOURCE)
    ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    story.change(story.n1, {"spec": {"taints": [{"key": key, "effect": "NoExecute"}]}, **ready})
    story.settle()
    story.claim("a", 1)
    assert story.broken == broken


def test_move_of_an_attached_claim_is_a_placement(story):
    story.node("n2", {RESOURCE: 1})
    story.change(story.claim("a", 2, "Attached"), {"status": {"nodeName": "n2"}})
    assert story.broken == ["CAP-01"]


@pytest.mark.parametrize(("settled", "broken"), [(False, []), (True, ["CAP-01"])])
def test_shrinking_counts_only_after_a_settle(story, settled, broken):
    held = story.claim("a", 2)
    story.resize(1)
    if settled:
        story.settle()
    story.change(held, {"status": {"phase": "Attached"}})
    assert story.broken == []
    story.claim("b", 1)
    assert story.broken == broken


@pytest.mark.parametrize(("status", "broken"), [({}, []), ({"attachedTo": {"vmi": "vm"}}, ["CAP-01"])])
def test_deleted_claim_holds_its_units_only_for_a_vmi(story, status, broken):
    story.change(story.claim("a", 2, **status), {"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}})
    story.claim("b", 2)
    assert story.broken == broken


def test_lost_claims_that_record_one_node_are_not_together(story):
    story.claim("a", 1, "Lost")
    story.claim("b", 1, "Lost")
    assert not claims.together("ns", ["a", "b"])(story.view)
    assert claims.records_node("ns", "a", "n1")(story.view)


def pin(node):
    return {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}


OWN_TERM = {"matchExpressions": [{"key": "zone", "operator": "Exists"}]}


@pytest.mark.parametrize(
    ("gated", "terms", "on_n1", "half"),
    [
        (True, [], False, False),
        (True, [OWN_TERM], False, False),
        (True, [pin("n1")], False, True),
        (False, [], False, True),
        (False, [pin("n1")], True, False),
        (False, [pin("n2")], False, False),
        (False, [{}, OWN_TERM | pin("n1")], True, False),
        (False, [pin("n1"), OWN_TERM], False, True),
        (False, [pin("n1"), pin("n2")], False, True),
    ],
)
def test_release_needs_the_pin_in_every_term_and_no_gate(story, gated, terms, on_n1, half):
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    gates = [{"name": "example.com/another"}] + [{"name": story.dialect.keys.gate}] * gated
    pod = story.add(POD, POD.new("p", "ns", spec={"containers": [], "affinity": affinity, "schedulingGates": gates}))
    uid = pod["metadata"]["uid"]
    assert start_conditions.released_on(uid, "p", "n1")(story.view).holds == on_n1
    assert start_conditions.half_released(uid, "p")(story.view).holds == half


def test_namespace_is_told_only_where_a_name_is_in_two(story):
    story.claim("a", 1)
    assert claims.held("ns", "a")(story.view).text == "claim a is Bound on n1"
    story.add(story.dialect.claim_kind, story.dialect.new_claim("a", "other", "gpu", 1))
    assert claims.held("ns", "a")(story.view).text == "claim ns/a is Bound on n1"
    assert claims.held("other", "a")(story.view).text == "claim other/a is without a phase"
