"""The conditions on a DRA driver's slices and answers, on written histories."""

import pytest

from gpuconform.areas.dra.driver import answers, slices
from gpuconform.areas.dra.driver.table import DriverTable
from gpuconform.areas.dra.kinds import SLICE
from gpuconform.config.files import validate
from gpuconform_clusters.errors import BadInput
from gpuconform_fixtures.dra.cdi import Injection
from histories import Story

CARDS = [{"index": 0, "minor": 1, "uuid": "GPU-a"}, {"index": 1, "minor": 10, "uuid": "GPU-b"}]


def device(name, uuid, **more):
    return {"name": name, "attributes": {"uuid": {"string": uuid}}, **more}


def spec(*devices, pool="n", generation=1, count=1, node="n"):
    pool = {"name": pool, "generation": generation, "resourceSliceCount": count}
    return {"driver": "acme", "nodeName": node, "pool": pool, "devices": list(devices)}


def published(*specs):
    story = Story("PREP-02", "reference-dra")
    story.note("dra-node", node="n", cards=CARDS)
    for n, each in enumerate(specs):
        story.add(SLICE, SLICE.new(f"slice-{n}", spec=each))
    return story.view


A, B = device("a", "GPU-a"), device("b", "GPU-b")


@pytest.mark.parametrize(
    ("specs", "flaw"),
    [
        ([spec(A, B, device("nic", "other"))], ""),
        ([spec(A, count=2), spec(B, count=2)], ""),
        ([spec(A), spec(B, pool="second")], ""),
        ([spec(A, B), spec(A, B, generation=2)], ""),
        ([spec(B, *(device(name, "GPU-a", consumesCounters=[]) for name in ("whole", "half")))], ""),
        ([spec(A, B), spec(A, generation=2)], "card 1 is in no ResourceSlice"),
        ([spec(A, B, device("again", "GPU-a"))], "card 0 is published as a, again"),
        ([spec(A), spec(B)], "has 2 slice(s), and a resourceSliceCount of 1"),
        ([spec(A, device("a", "GPU-b"))], "two devices named a"),
        ([spec(A, B, node="m")], "has the nodeName m"),
    ],
)
def test_inventory(specs, flaw):
    found = slices.is_complete("n")(published(*specs))
    assert (found.holds, flaw in found.text) == (not flaw, True)


def test_names_that_are_swapped_are_not_kept():
    view = published(spec(A, B))
    assert slices.keeps_names("n", [["acme", "n", "a"], ["acme", "n", "b"]])(view)
    assert not slices.keeps_names("n", [["acme", "n", "b"], ["acme", "n", "a"]])(view)


def test_only_a_registration_since_the_restart_counts():
    story = Story("PREP-01", "reference-dra")
    seq = story.note("dra-registered", node="n", driver="acme")
    assert slices.is_registered("n", "acme", seq - 1)(story.view)
    assert not slices.is_registered("n", "acme", seq)(story.view)
    assert "registered as 'acme'" in slices.is_registered("n", "other", seq - 1)(story.view).text


def answered(*replies):
    story = Story("PREP-03", "reference-dra")
    for call, claims in enumerate(replies, 1):
        code = "INTERNAL" if claims is None else "OK"
        story.note("dra-answer", call=call, verb="prepare", asked=["u"], code=code, claims=claims or {}, text="")
    return story.view


def given(*requests, uid="u", cdi=("x", "y")):
    return {uid: {"error": "", "devices": [{"pool": "n", "device": "a", "requests": requests, "cdi": cdi}]}}


@pytest.mark.parametrize(
    ("requests", "holds"),
    [((), True), (("gpu",), True), (("gpu", "gpu/big"), True), (("gpu/big",), False), (("gpu", "other"), False)],
)
def test_request_names(requests, holds):
    exact = answers.is_exact("u", "c", [{"request": "gpu/big", "pool": "n", "device": "a"}])
    assert exact(answered(given(*requests))).holds == holds


def test_no_success_is_neither_exact_nor_the_same():
    view = answered(None, {"u": {"error": "no", "devices": []}}, given(uid="other"))
    assert not answers.is_exact("u", "c", [])(view)
    assert not answers.gives_the_same("u", "c", 2)(view)
    assert not answers.succeeded("prepare", ["u"], "c", 1)(view)
    assert [answers.refused(call, "c", [])(view).holds for call in (1, 2, 3)] == [True, True, False]


def test_the_order_of_cdi_ids_is_no_difference():
    assert answers.gives_the_same("u", "c", 2)(answered(given(), None, given(cdi=("y", "x"))))
    assert not answers.gives_the_same("u", "c", 2)(answered(given(), given(cdi=("x",))))


@pytest.mark.parametrize(
    ("variable", "paths", "cards"),
    [
        ("void", ["/run/nvidia/driver/dev/nvidia1", "/dev/nvidiactl"], [0]),
        ("", ["/dev/nvidia10"], [1]),
        ("GPU-b, 0", [], [0, 1]),
        ("all", [], [0, 1]),
    ],
)
def test_cards_of_a_cdi_entry(variable, paths, cards):
    assert DriverTable().cards_in(Injection({"NVIDIA_VISIBLE_DEVICES": variable}, paths), CARDS) == cards


@pytest.mark.parametrize("template", ["gpu", "gpu-{number}", "{index}-{"])
def test_a_template_has_to_name_a_card(template):
    with pytest.raises(BadInput, match=r"t\.toml: device-name: should have \{index\}"):
        validate(DriverTable, {"device-name": template}, "t.toml")
