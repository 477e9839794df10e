"""The reference device plugin's choice of the pod that a call is for, with no cluster and no gRPC."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuconform_reference.plugin.cards import Card
from gpuconform_reference.plugin.hami import ALLOCATED, RESOURCE, TO_ALLOCATE, Hami
from gpuconform_reference.plugin.handshake import Ambiguous, Refusal, limit, match
from gpuconform_reference.plugin.units import Aliyun, Volcano

CARDS = [Card(index, f"GPU-{index}", 16384, "Fake") for index in range(3)]


def aliyun():
    return Aliyun(CARDS, 1024)


def pod(name, sizes, annotations, resource=Aliyun.memory, init=()):
    def containers(amounts):
        return [{"name": f"c{n}", "resources": {"limits": {resource: str(size)}}} for n, size in enumerate(amounts)]

    spec = {"initContainers": containers(init), "containers": containers(sizes)}
    return {"metadata": {"name": name, "uid": name, "annotations": annotations}, "spec": spec, "status": {}}


def decided(name, sizes, card):
    return pod(name, sizes, {} if card is None else {Aliyun.index: str(card)})


def call(pods, count, make=aliyun, resource=Aliyun.memory):
    """A new dialect for each call, as if the plugin had restarted."""
    dialect = make()
    handshake = match([dialect.read(each) for each in pods], resource, count, last_try=True)
    notes = handshake.pod["metadata"]["annotations"] | dialect.progress(handshake)
    handshake.pod["metadata"]["annotations"] = {key: value for key, value in notes.items() if value is not None}
    return handshake.remaining[0].env["NVIDIA_VISIBLE_DEVICES"]


shapes = st.tuples(st.lists(st.integers(1, 3), min_size=1, max_size=3), st.sampled_from([0, 1, None]))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(shapes, min_size=1, max_size=5), st.randoms(use_true_random=False))
def test_in_any_order_a_container_gets_its_own_card_or_a_refusal(shapes, random):
    pods = [decided(f"p{n}", sizes, card) for n, (sizes, card) in enumerate(shapes)]
    for place in random.sample(range(len(pods)), len(pods)):
        sizes, card = shapes[place]
        try:
            assert [call(pods, size) for size in sizes] == [f"GPU-{card}"] * len(sizes)
            pods[place]["status"] = {"phase": "Running"}
        except Refusal:
            pods[place]["status"] = {"phase": "Failed"}


def test_identical_pods_are_both_served_whichever_calls_first():
    pods = [decided("a", [4], 1), decided("b", [4], 1)]
    assert call(pods, 4) == "GPU-1"
    pods[1]["status"] = {"phase": "Running"}
    assert call(pods, 4) == "GPU-1"
    assert [each["metadata"]["annotations"][Aliyun.assigned] for each in pods] == ["true", "true"]


def test_a_pod_whose_answer_went_to_a_deleted_pod_does_not_get_the_next_pods_card():
    pods = [decided("robbed", [4], 0)]
    call(pods, 4)
    with pytest.raises(Ambiguous, match="next, robbed"):
        call([*pods, decided("next", [4], 1)], 4)


@pytest.mark.parametrize("index", ["", "3", "-1", "0,1", "0,0", "first", "\N{SUPERSCRIPT ONE}"])
def test_a_decision_that_names_no_single_card_is_refused(index):
    with pytest.raises(Refusal, match="no decision that names a card"):
        call([decided("p", [4], index)], 4)


def test_whole_cards_are_dealt_in_order_and_an_init_container_hands_its_on():
    pods = [pod("p", [1, 2], {Volcano.index: "2,0,1"}, Volcano.number, init=[2])]
    grants = [call(pods, count, lambda: Volcano(CARDS, 1024), Volcano.number) for count in (2, 1, 2)]
    assert grants == ["GPU-2,GPU-0", "GPU-2", "GPU-0,GPU-1"]


def test_hami_serves_each_container_its_own_entry():
    text = "GPU-1,NVIDIA,100,0:;;GPU-0,NVIDIA,200,0:GPU-2,NVIDIA,200,0:;"
    pods = [pod("p", [1, 0, 2], {ALLOCATED: text, TO_ALLOCATE: text}, RESOURCE)]
    assert [call(pods, count, lambda: Hami(CARDS), RESOURCE) for count in (1, 2)] == ["GPU-1", "GPU-0,GPU-2"]
    assert pods[0]["metadata"]["annotations"][TO_ALLOCATE] == ";;;"


@pytest.mark.parametrize(("text", "amount"), [("7", 7), ("2k", 2000), ("1Ki", 1024), ("1e3", 1000), ("1E", 10**18)])
def test_limits_are_read_as_the_api_server_writes_them(text, amount):
    assert limit({"resources": {"limits": {"x": text}}}, "x") == amount
