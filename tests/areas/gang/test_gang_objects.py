"""What each gang dialect declares, as a real API server stores it. No scheduler runs."""

import json

import pytest

from gpuconform_clusters.errors import CannotStage
from gpuconform_clusters.kinds import POD, Kind


def stored(gangs, api_version, kind, name, *, namespaced=True):
    world = gangs.world
    of = Kind(api_version, kind, f"{kind.lower()}s", namespaced)
    return world.stage.api.get(of, name, world.namespace if namespaced else "")


def declared(gangs, pod):
    """The labels and annotations that the server has, less the kit's own."""
    metadata = gangs.world.stage.api.get(POD, pod["metadata"]["name"], pod["metadata"]["namespace"])["metadata"]
    return tuple(
        {key: value for key, value in metadata[field].items() if not key.startswith("gpuconform.io/")}
        for field in ("labels", "annotations")
    )


def test_pfnet_has_annotations_and_no_object(gangs_in):
    gangs = gangs_in("pfnet")
    gang, prefix = gangs.submit(size=3, name="g"), "gang-scheduling.preferred.jp/gang"
    annotations = {f"{prefix}-name": "g", f"{prefix}-size": "3", f"{prefix}-schedule-timeout-seconds": "10"}
    assert [declared(gangs, pod) for pod in gang.members] == [({}, annotations)] * 3
    assert gang.group is None
    assert declared(gangs, gang.add(quorum=4)[0])[1][f"{prefix}-size"] == "4"
    assert declared(gangs, gangs.singles(1).members[0]) == ({}, {})
    assert gangs.world.traffic


@pytest.mark.parametrize(
    ("dialect", "group", "label"),
    [
        ("coscheduling", "scheduling.x-k8s.io", "scheduling.x-k8s.io/pod-group"),
        ("koordinator-podgroup", "scheduling.sigs.k8s.io", "pod-group.scheduling.sigs.k8s.io"),
    ],
)
def test_label_names_a_pod_group_with_the_minimum(gangs_in, dialect, group, label):
    gangs = gangs_in(dialect)
    gang = gangs.submit(size=3, quorum=2, name="g", short_timeout=True)
    assert declared(gangs, gang.members[2]) == ({label: "g"}, {})
    assert stored(gangs, f"{group}/v1alpha1", "PodGroup", "g")["spec"] == {"minMember": 2, "scheduleTimeoutSeconds": 3}
    gang.resize(4)
    assert stored(gangs, f"{group}/v1alpha1", "PodGroup", "g")["spec"]["minMember"] == 4
    gang.delete()
    assert stored(gangs, f"{group}/v1alpha1", "PodGroup", "g") is None
    with pytest.raises(CannotStage, match="two queues"):
        gangs.add_queue("other")


def test_koordinator_has_annotations_with_a_duration(gangs_in):
    gangs = gangs_in("koordinator")
    gang, prefix = gangs.submit(size=2, name="g"), "gang.scheduling.koordinator.sh"
    gang.resize(4)
    annotations = {f"{prefix}/name": "g", f"{prefix}/min-available": "4", f"{prefix}/waiting-time": "10s"}
    assert [declared(gangs, pod) for pod in gang.members] == [({}, annotations)] * 2


def test_volcano_puts_priority_and_queue_on_the_group_even_of_a_single_pod(gangs_in):
    gangs, version = gangs_in("volcano"), "scheduling.volcano.sh/v1beta1"
    [member] = gangs.submit(size=1, quorum=2, name="g", priority=50).members
    assert declared(gangs, member) == ({}, {"scheduling.k8s.io/group-name": "g"})
    spec = stored(gangs, version, "PodGroup", "g")["spec"]
    assert (spec["minMember"], spec["priorityClassName"]) == (2, member["spec"]["priorityClassName"])
    assert member["spec"]["priority"] == 50

    singles = gangs.singles(2, queue=gangs.add_queue("other")).members
    [first, second] = {declared(gangs, pod)[1]["scheduling.k8s.io/group-name"] for pod in singles}
    lone = stored(gangs, version, "PodGroup", first)["spec"]
    assert lone == stored(gangs, version, "PodGroup", second)["spec"] == {"minMember": 1, "queue": lone["queue"]}
    assert lone["queue"] != spec["queue"]
    for queue in lone["queue"], spec["queue"]:
        obj = stored(gangs, version, "Queue", queue, namespaced=False)
        assert (obj["spec"], obj["status"]) == ({"weight": 1, "reclaimable": True}, {"state": "Open"})


def test_kai_has_a_leaf_queue_with_a_parent(gangs_in):
    gangs = gangs_in("kai")
    gangs.add_room([2, 1])
    labels, annotations = declared(gangs, gangs.submit(size=2, name="g").members[0])
    queue = labels["kai.scheduler/queue"]
    assert annotations == {"pod-group-name": "g"}
    assert stored(gangs, "scheduling.run.ai/v2alpha2", "PodGroup", "g")["spec"] == {"minMember": 2, "queue": queue}
    leaf = stored(gangs, "scheduling.run.ai/v2", "Queue", queue, namespaced=False)["spec"]
    assert leaf["resources"]["gpu"]["quota"] == 3
    assert stored(gangs, "scheduling.run.ai/v2", "Queue", leaf["parentQueue"], namespaced=False)


def test_yunikorn_describes_placeholders_that_go_where_members_go(gangs_in):
    gangs = gangs_in("yunikorn")
    member = gangs.submit(size=3, gpus=2, name="g").members[0]
    labels, annotations = declared(gangs, member)
    [group] = json.loads(annotations["yunikorn.apache.org/task-groups"])
    assert (group["name"], group["minMember"]) == (annotations["yunikorn.apache.org/task-group-name"], 3)
    assert group["minResource"] == member["spec"]["containers"][0]["resources"]["requests"]
    assert group["nodeSelector"] == member["spec"]["nodeSelector"]
    assert group["tolerations"] == [gangs.world.nodes.toleration]
    assert "gangSchedulingStyle=Hard" in annotations["yunikorn.apache.org/schedulingPolicyParameters"].split()
    namesake = gangs.submit(size=1, name="g", namespace=gangs.world.stage.add_namespace("other")).members[0]
    assert declared(gangs, namesake)[0]["yunikorn.apache.org/app-id"] != labels["yunikorn.apache.org/app-id"]


def test_kueue_quotas_add_up_to_the_gpus_as_nodes_and_queues_come(gangs_in):
    gangs, version = gangs_in("kueue"), "kueue.x-k8s.io/v1beta2"

    def quota(pod):
        local = stored(gangs, version, "LocalQueue", declared(gangs, pod)[0]["kueue.x-k8s.io/queue-name"])
        queue = stored(gangs, version, "ClusterQueue", local["spec"]["clusterQueue"], namespaced=False)
        [flavor] = queue["spec"]["resourceGroups"][0]["flavors"]
        assert stored(gangs, version, "ResourceFlavor", flavor["name"], namespaced=False)
        return next(int(each["nominalQuota"]) for each in flavor["resources"] if each["name"] == "nvidia.com/gpu")

    gangs.add_room([2])
    [member] = gangs.submit(size=1, quorum=3, name="g").members
    labels, annotations = declared(gangs, member)
    assert labels["kueue.x-k8s.io/pod-group-name"] == "g"
    assert annotations == {"kueue.x-k8s.io/pod-group-total-count": "3"}
    assert quota(member) == 2
    gangs.add_room([2, 1])
    assert quota(member) == 5
    [other] = gangs.singles(1, queue=gangs.add_queue("other")).members
    assert (quota(member), quota(other)) == (3, 2)


def test_upstream_is_not_run_where_its_api_is_not_served(gangs_in):
    with pytest.raises(CannotStage, match=r"does not serve PodGroup in scheduling\.k8s\.io/v1beta1.*\[cluster\]"):
        gangs_in("upstream")


def test_override_renames_a_kind_and_a_key(gangs_in):
    override = """
    override.group = { api-version = "acme.example/v1", kind = "Squad", plural = "squads" }
    override.member.metadata.labels."acme.example/squad" = "{gang}"
    resource = "acme.example/gpu"
    """
    gangs = gangs_in("coscheduling", override)
    [member] = gangs.submit(size=1, quorum=2, name="g").members
    assert stored(gangs, "acme.example/v1", "Squad", "g")["spec"]["minMember"] == 2
    assert declared(gangs, member)[0]["acme.example/squad"] == "g"
    assert member["spec"]["containers"][0]["resources"]["limits"]["acme.example/gpu"] == "1"
