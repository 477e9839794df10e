"""How the dialects spell roles, racks and quotas, and what the kit does for volumes, on a real API server."""

import json

import pytest

from gpuconform.engine.world import Unsupported
from gpuconform.jobs import Role, Subgroups
from gpuconform_clusters.errors import CannotStage
from gpuconform_clusters.kinds import CONFIG_MAP, VOLUME, VOLUME_CLAIM, Kind
from gpuconform_fixtures.objects import annotations_of, labels_of, name_of, namespace_of
from gpuconform_fixtures.storage import SELECTED_NODE, node_of_volume

ROLES = {"launcher": Role(1, gpus=0, minimum=1), "worker": Role(3, gpus=2, minimum=2)}
VOLCANO_QUEUE = Kind("scheduling.volcano.sh/v1beta1", "Queue", "queues", namespaced=False)


def claiming(*features):
    return f"features = {json.dumps(features)}"


def test_roles_with_no_minimum_are_a_plain_gang_unless_the_dialect_has_to_size_them(gangs_in):
    roles = {name: Role(role.size, role.gpus) for name, role in ROLES.items()}
    assert gangs_in("volcano", claiming("mixed-members")).submit_roles(roles).group["spec"].keys() == {
        "minMember",
        "queue",
    }
    member = gangs_in("yunikorn", claiming("mixed-members")).submit_roles(roles).members[0]
    groups = json.loads(annotations_of(member)["yunikorn.apache.org/task-groups"])
    sizes = [(each["name"], each["minMember"], each["minResource"].get("nvidia.com/gpu")) for each in groups]
    assert sizes == [("launcher", 1, None), ("worker", 3, "2")]


def test_koordinator_has_a_gang_for_each_role(gangs_in):
    gang = gangs_in("koordinator", claiming("role-minimum")).submit_roles(ROLES, name="g")
    prefix = "gang.scheduling.koordinator.sh"
    told = [[annotations_of(pod)[f"{prefix}/{key}"] for key in ("name", "min-available")] for pod in gang.members]
    assert told == [["g-launcher", "1"], *[["g-worker", "2"]] * 3]
    groups = json.loads(annotations_of(gang.members[1])[f"{prefix}/groups"])
    assert groups == [f"{gang.namespace}/g-launcher", f"{gang.namespace}/g-worker"]


def test_empty_string_takes_a_key_of_the_plain_group_away(gangs_in):
    gang = gangs_in("kai", claiming("subgroups")).submit_subgroups(Subgroups(count=3, size=2, needed=2))
    assert (gang.group["spec"]["minSubGroup"], gang.group["spec"].get("minMember")) == (2, None)
    assert gang.group["spec"]["subGroups"] == [{"name": f"sub{n}", "minMember": 2} for n in range(3)]
    assert [labels_of(pod)["kai.scheduler/subgroup-name"] for pod in gang.members] == ["sub0", "sub1", "sub2"] * 2


def test_what_the_target_does_not_claim_is_unsupported(gangs_in):
    gangs = gangs_in("volcano")
    with pytest.raises(Unsupported, match="role-minimum"):
        gangs.submit_roles(ROLES)
    with pytest.raises(Unsupported, match="topology"):
        gangs.submit(size=2, within="rack")
    with pytest.raises(Unsupported, match="queue-limit"):
        gangs.set_quota("a", 1)


def test_layout_follows_a_rack_that_grows(gangs_in):
    gangs = gangs_in("volcano", claiming("topology"))
    stage, kind = gangs.world.stage, Kind("topology.volcano.sh/v1alpha1", "HyperNode", "hypernodes", namespaced=False)

    def members(domain):
        return [m["selector"]["exactMatch"]["name"] for m in stage.api.get(kind, stage.name(domain))["spec"]["members"]]

    nodes = [*gangs.add_rack("r1", [1]), *gangs.add_rack("r2", [1]), *gangs.add_rack("r1", [1])]
    assert members("r1") == [name_of(nodes[0]), name_of(nodes[2])]
    assert members("main") == [stage.name("r1"), stage.name("r2")]
    with pytest.raises(ValueError, match="another block"):
        gangs.add_rack("r1", [1], block="other")


def test_changed_quota_loses_the_keys_that_no_longer_hold(gangs_in):
    gangs = gangs_in("volcano", claiming("queue-limit", "reserved-quota"))

    def spec(queue):
        return gangs.world.stage.api.get(VOLCANO_QUEUE, gangs.world.stage.name(queue))["spec"]

    gangs.add_room([8])
    gangs.set_quota("a", 3, 5, reserved=True)
    assert [spec("a")[key] for key in ("capability", "guarantee")] == [
        {"nvidia.com/gpu": 5},
        {"resource": {"nvidia.com/gpu": 3}},
    ]
    gangs.set_quota("a", 2)
    assert [spec("a")[key] for key in ("capability", "guarantee")] == [{}, {"resource": {}}]
    assert [spec(queue)["deserved"]["nvidia.com/gpu"] for queue in ("a", "queue")] == [2, 6]


def test_quota_of_a_namespace_gives_each_queue_one(gangs_in):
    gangs = gangs_in("coscheduling", claiming("queue-limit"))
    pods = [gangs.singles(1, queue=gangs.set_quota(queue, 1, 1)).members[0] for queue in "ab"]
    assert len({gangs.world.namespace, *map(namespace_of, pods)}) == 3


def test_listing_nests_the_queues_and_goes_with_the_scenario(gangs_in, cluster):
    gangs = gangs_in("yunikorn", claiming("queue-limit", "queue-hierarchy"))
    gangs.set_quota("team", 4, 4, is_parent=True)
    (pod,) = gangs.singles(1, queue=gangs.set_quota("a", 2, 3, parent="team")).members
    stage = gangs.world.stage
    listed = json.loads(cluster.api.get(CONFIG_MAP, "yunikorn-configs", "default")["data"]["queues.yaml"])
    (_, team) = listed["partitions"][0]["queues"][0]["queues"]
    assert [(each["name"], each["resources"]["max"]) for each in team["queues"]] == [
        (stage.name("a"), {"nvidia.com/gpu": 3})
    ]
    assert labels_of(pod)["yunikorn.apache.org/queue"] == f"root.{stage.name('team')}.{stage.name('a')}"
    stage.tear_down()
    assert cluster.api.get(CONFIG_MAP, "yunikorn-configs", "default") is None


def test_somebody_elses_object_of_a_fixed_name_is_left_alone(gangs_in, cluster):
    theirs = cluster.api.create(CONFIG_MAP.new("yunikorn-configs", "default", data={"queues.yaml": "theirs"}))
    try:
        gangs = gangs_in("yunikorn", claiming("queue-limit"))
        with pytest.raises(CannotStage, match="ConfigMap yunikorn-configs"):
            gangs.set_quota("a", 1, 1)
        gangs.world.stage.tear_down()
        assert cluster.api.get(CONFIG_MAP, "yunikorn-configs", "default")["data"] == {"queues.yaml": "theirs"}
    finally:
        cluster.api.delete(theirs)


def test_real_controller_binds_what_the_provisioner_makes_after_a_failure_and_a_hold(gangs_in, cluster):
    gangs = gangs_in("coscheduling", claiming("provisioning"))
    world, (node,) = gangs.world, gangs.add_room([1])
    assert not cluster.controllers
    volumes = gangs.volumes
    (name,) = volumes.provisioned_claims(1)

    def claim():
        return cluster.api.get(VOLUME_CLAIM, name, world.namespace)

    def order():
        cluster.api.patch(claim(), {"metadata": {"annotations": {SELECTED_NODE: name_of(node)}}})

    with volumes.failing(name):
        order()
    assert SELECTED_NODE not in annotations_of(claim())
    with volumes.holding() as hold:
        order()
        hold.await_hit()
        assert not world.happens(volumes.are_bound([name]), deadline=1)
    assert world.happens(volumes.are_bound([name]))
    assert node_of_volume(cluster.api.get(VOLUME, claim()["spec"]["volumeName"])) == name_of(node)
    world.cleanup.close()
    world.stage.tear_down()
    assert [each for each in cluster.api.items(VOLUME) if name_of(each).startswith(world.stage.id)] == []


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda gangs: gangs.submit(size=1, claims="data"), "list of names"),
        (lambda gangs: gangs.submit(size=1, within="rack"), "no `add_rack`"),
        (lambda gangs: gangs.submit(size=1, queue="team"), "'team' is not one of queue, a"),
        (lambda gangs: gangs.submit(size=1, queue="b"), "'b' is not one of queue, a"),
        (lambda gangs: gangs.submit_roles({"Param_Server": Role(1)}), "lower-case"),
        (lambda gangs: gangs.add_rack("Rack A", [1]), "lower-case"),
        (lambda _: Role(2, minimum=3), "minimum of 3"),
        (lambda _: Subgroups(2, 1, 3), "3 of 2"),
    ],
)
def test_job_that_no_scheduler_could_serve_is_the_scenarios_error(gangs_in, misuse, message):
    gangs = gangs_in("volcano", claiming("topology", "queue-hierarchy"))
    gangs.set_quota("team", 1, is_parent=True)
    gangs.set_quota("a", 1, parent="team")
    with pytest.raises(ValueError, match=message):
        misuse(gangs)


def test_gang_is_not_within_a_rack_before_it_is_bound_nor_on_two_nodes_that_have_none(gangs_in):
    gangs = gangs_in("volcano")
    nodes, gang = gangs.add_room([1, 1]), gangs.submit(size=2)
    assert not gangs.world.holds(gang.is_within("rack"))
    for pod, node in zip(gang.members, nodes, strict=True):
        gangs.world.stage.bind(pod, name_of(node))
    assert gangs.world.holds(gang.has_bound(2) & ~gang.is_within("rack"))
