"""The card invariants on small written histories: what they must catch, and what they must not hold against anyone."""

from datetime import UTC, datetime

import pytest

from gpuconform.areas.share import conditions as checks
from gpuconform.areas.share.cards import NO_GPU, Ask, make_cards, place
from gpuconform.areas.share.dialect import ShareDialect
from gpuconform_clusters.kinds import NODE, POD
from gpuconform_fixtures.objects import merge_patch
from histories import Story

UNIT = 1024
TERMINATING = {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}


def share(units, kind="app"):
    return Ask(units * UNIT, kind=kind)


class CardStory(Story):
    """One node `n` with three cards of 16, and so much else that only the cards can run out."""

    def __init__(self, target="reference"):
        super().__init__("SHARE-01", target)
        self.dialect = self.view.tables[ShareDialect]
        self.cards = make_cards("n", [16 * UNIT] * 3)
        self.the_node = self.add(NODE, merge_patch(NODE.new("n", spec={}), self.showing(self.cards)))

    def showing(self, cards):
        return merge_patch(self.dialect.publish(cards), {"status": {"allocatable": {"pods": "100"}}})

    def decision(self, card, asks):
        return self.dialect.decide(asks, place(asks, self.cards[card:]), node="n", at=datetime.now(UTC))["annotations"]

    def pending(self, *asks):
        return self.add(POD, POD.new(f"p{len(self.view.all(POD))}", "ns", spec=self.dialect.containers(asks, {})))

    def put(self, card, *asks, by_kit=False):
        return self.bind(self.pending(*asks), "n", self.decision(card, asks), by_kit=by_kit)


@pytest.fixture(params=["reference", "reference-pfnet", "reference-hami"])
def story(request):
    return CardStory(request.param)


def test_a_card_may_be_filled_exactly_and_no_further(story):
    story.put(0, share(8))
    story.put(0, share(4), share(4))
    story.put(1, share(16))
    assert story.broken == []
    story.put(0, share(1))
    assert story.broken == ["SHARE-04"]
    assert "card 0 of n has 16384 MiB, and its pods ask for 17408" in story.judge.findings[0].message


@pytest.mark.parametrize("ending", [TERMINATING, {"status": {"phase": "Succeeded"}}, None])
def test_a_pod_that_is_over_or_going_is_not_counted(story, ending):
    first = story.put(0, share(10))
    story.change(first, ending) if ending else story.remove(first)
    story.put(0, share(10))
    assert story.broken == []
    assert checks.overcommitted("n", terminating=True)(story.view).holds == (ending is TERMINATING)


@pytest.mark.parametrize(
    ("kind", "phase", "broken"),
    [("init", "Pending", ["SHARE-04"]), ("init", "Running", []), ("sidecar", "Running", ["SHARE-04"])],
)
def test_an_init_container_is_charged_until_it_has_finished(story, kind, phase, broken):
    story.change(story.put(0, share(12, kind), share(2)), {"status": {"phase": phase}})
    story.put(0, share(6))
    assert story.broken == broken


def test_what_the_kit_staged_is_held_against_nobody_until_a_bind_adds_to_it(story):
    story.put(0, share(9), by_kit=True)
    story.put(0, share(9), by_kit=True)
    story.put(0, share(1))  # the scheduler may not have seen them yet
    story.settle()
    story.put(1, share(9))
    assert story.broken == []
    story.put(0, share(1))
    assert story.broken == ["SHARE-04"]


def test_a_removed_card_counts_until_the_next_settle(story):
    story.change(story.the_node, story.showing(story.cards[:2]))
    story.put(2, share(1))
    assert story.broken == []
    story.settle()
    story.put(2, share(1))
    assert story.broken == ["SHARE-03"]


def test_an_added_card_counts_from_when_the_kit_sends_it(story):
    story.cards = make_cards("n", [16 * UNIT] * 4)
    story.note(
        "write", verb="patch", kind="nodes", name="n", node=merge_patch(story.the_node, story.showing(story.cards))
    )
    story.put(3, share(1))
    assert story.broken == []


def test_a_late_decision_breaks_one_rule_only(story):
    story.bind(story.pending(NO_GPU), "n")
    assert story.broken == []
    pod = story.bind(story.pending(share(4)), "n")
    story.change(pod, {"metadata": {"annotations": story.decision(0, (share(4),))}})
    assert story.broken == ["SHARE-02"]


def test_a_decision_may_change_before_the_bind_and_be_acknowledged_after_it(story):
    asks = (share(4),)
    pod = story.change(story.pending(*asks), {"metadata": {"annotations": story.decision(0, asks)}})
    story.bind(pod, "n", story.decision(1, asks))
    story.change(pod, {"metadata": story.dialect.acknowledge(asks)})
    assert story.broken == []
    story.change(pod, {"metadata": {"annotations": story.decision(2, asks)}})
    assert story.broken == ["SHARE-11"]


def test_removing_a_decision_does_not_free_the_card(story):
    story.change(story.put(0, share(10)), {"metadata": {"annotations": {story.dialect.decision.cards: None}}})
    story.put(0, share(10))
    assert story.broken == ["SHARE-11", "SHARE-04"]


@pytest.mark.parametrize("target", ["reference", "reference-hami"])
@pytest.mark.parametrize("asks", [(Ask(), Ask()), (Ask(), share(1)), (share(1), Ask())])
def test_a_whole_card_has_one_holder(target, asks):
    story = CardStory(target)
    story.put(0, asks[0])
    story.put(1, asks[1])
    assert story.broken == []
    story.put(0, asks[1])
    assert "SHARE-22" in story.broken


def test_whole_cards_are_judged_on_a_node_that_shows_no_memory():
    story = CardStory()
    story.change(story.the_node, {"status": {"capacity": {story.dialect.resources.memory: None}}})
    story.settle()
    story.put(0, Ask())
    story.put(0, Ask())
    assert story.broken == ["SHARE-22"]


def test_a_pod_whose_decision_cannot_be_read_is_charged_to_its_node_and_said_to_be(story):
    garbled = {story.dialect.decision.cards: "x"}
    for _ in range(4):
        story.bind(story.pending(share(10)), "n", garbled)
    assert (story.broken, story.judge.outcome().unjudged[0][:23]) == (["SHARE-03"], "SHARE-04 was not judged")
    story.bind(story.pending(share(10)), "n", garbled)
    assert story.broken[-1] == "SHARE-04"


def test_a_missing_decision_on_a_node_from_before_the_start_is_the_starts_fault(story):
    story.note("fault", action="on", fault="restart the scheduler", starts="scheduler")
    story.bind(story.pending(share(10)), "n")
    assert story.broken == ["SHARE-42"]
