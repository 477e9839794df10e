"""The picture of a failure, the writes that led there, and the clues to a silent start."""

import itertools
from xml.etree import ElementTree

import pytest

from gpuconform.engine.diagnosis import clues
from gpuconform.engine.registry import installed_areas
from gpuconform.judge.deciding import writes_before
from gpuconform.judge.verdicts import Finding
from gpuconform.report import page, timeline
from gpuconform.report.lanes import Replay
from gpuconform_fixtures.history import read_history
from histories import GPU, Story


@pytest.fixture
def failure(real):
    report, out = real

    def find(id_):
        result = next(each for each in report.results if each.requirement == id_)
        return result, list(read_history(out / result.history))

    return find


def spans_in(history):
    return {lane.label: [(each.style, each.text) for each in lane.spans] for lane in Replay(history).lanes.values()}


def test_card_turns_red_at_the_offending_bind(failure):
    result, history = failure("SHARE-04")
    replay = Replay(history)
    card = next(lane for lane in replay.lanes.values() if lane.label == "card 0")
    assert [(each.style, each.text.partition(" of ")[0]) for each in card.spans] == [
        ("free", "0"),
        ("used", "10"),
        ("over", "20"),
    ]
    assert card.spans[-1].start == result.finding.at
    picture = ElementTree.fromstring(timeline.draw(replay, result.finding, "title"))
    [over], [mark] = (picture.findall(f".//*[@class='{name}']") for name in ("over", "offends"))
    assert over.get("x") == mark.get("cx")
    assert "Pod p2 bound to" in "".join(mark.itertext())


def test_fault_has_a_lane_and_probes_have_none(failure):
    spans = spans_in(failure("TXN-16")[1])
    assert [style for style, _ in spans["fault"]] == ["fault"]
    assert spans["pod gang1-2"] == [("waiting", "waiting")]
    assert [label for label in spans if "probe" in label] == []


def test_lost_claim_does_not_look_held(failure):
    styles = {text.partition(" ")[0]: style for style, text in spans_in(failure("SET-03")[1])["GPUClaim a"]}
    assert styles["Lost"] != styles["Bound"] == styles["Attached"]


def test_evidence_keeps_the_fault_and_drops_chatter(failure):
    result, history = failure("TXN-16")
    lines = writes_before(result.finding, history, installed_areas())
    assert any("fault on: " in line and "gang1-2" in line for line in lines)
    assert any(line.endswith("Pod gang1-0, gang1-1, gang1-2, gang1-3 created with nvidia.com/gpu=1") for line in lines)
    assert not any("Running" in line for line in lines)
    timed = [line for line in lines if "other entries" not in line]
    assert timed == sorted(timed, key=lambda line: float(line.split()[0]))


def test_in_a_crowd_the_offender_and_its_node_are_drawn():
    story, history = Story(), []
    story.judge.feed = lambda entry, feed=story.judge.feed: (history.append(entry), feed(entry))
    for n in range(60):
        story.node(f"n{n}", {GPU: 1})
        story.bind(story.pod(f"p{n}", {GPU: 1}), f"n{n}")
    story.bind(story.pod("extra", {GPU: 1}), "n59")
    header = {**story.view.header}
    finding = Finding(requirement="GANG-07", kind="invariant", message="", seq=history[-1]["seq"], at=history[-1]["at"])
    picture = timeline.draw(Replay([header, *history]), finding, "title")
    assert all(told in picture for told in ("node n59", "pod p59", "pod extra", "2 of 1 gpu", "81 more lanes"))


def test_axis_keeps_the_order_and_a_long_wait_does_not_swallow_the_rest():
    axis = timeline.Axis([0, 0.001, 0.002, 600])
    xs = [axis.x(at) for at in (0, 0.001, 0.002, 600, None)]
    assert all(b - a > 40 for a, b in itertools.pairwise(xs))


@pytest.mark.parametrize(("kept", "drawn"), [(0.9, True), (0, False)], ids=["cut-off", "empty"])
def test_damaged_history_does_not_cost_the_page(real, kept, drawn):
    report, out = real
    for path in (out / "histories").iterdir():
        path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    html = page.render(report, out)
    assert "No card is overcommitted." in html
    assert ('class="timeline"' in html) == drawn


def test_clues_to_a_silent_start():
    condition = {"type": "PodScheduled", "status": "False", "message": "no queue"}
    pods = [
        {"metadata": {"name": "a"}, "spec": {"schedulingGates": [{"name": "acme/gate"}]}},
        {"metadata": {"name": "b"}, "spec": {}, "status": {"conditions": [condition]}},
        {"metadata": {"name": "c"}, "spec": {}},
    ]
    log = ["the server could not find the requested resource (get crews)", "pods is forbidden", *["tick"] * 100]
    assert list(clues(pods, log)) == [
        "Pod a still has the scheduling gate acme/gate.",
        "A scheduler saw pod b, so the name is right, and turned it down: no queue",
        f"The log tells of a missing CRD: {log[0]}",
        f"The log tells of a refused request: {log[1]}",
    ]
