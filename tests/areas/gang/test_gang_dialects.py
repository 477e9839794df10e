"""Loading and filling gang dialects."""

from pathlib import Path

import pytest

from gpuconform.areas.common.templates import fill
from gpuconform.areas.gang import objects
from gpuconform.areas.gang.area import AREA
from gpuconform.config.dialects import load_dialect
from gpuconform_clusters.errors import BadInput

VALUES = {"namespace": "ns", "gang": "g", "quorum": 3, "priority-class": None, "timeout": 10}


def load(name, override=None, source=Path("t.toml")):
    return load_dialect(AREA, AREA.table(dialect=name, override=override or {}), source)


def test_number_stays_a_number_except_in_labels_annotations_and_text():
    template = {"labels": {"{gang}": "{quorum}"}, "spec": {"size": "{quorum}", "wait": "{timeout}s"}}
    assert fill(template, VALUES) == {"labels": {"g": "3"}, "spec": {"size": 3, "wait": "10s"}}


def test_key_without_a_value_is_left_out():
    assert fill({"class": "x-{priority-class}", "on": False}, VALUES) == {"on": False}


# No API server that the kit can install serves these kinds, so they are compared with the API's field names only.
GANG = {"gang": {"minCount": 3}}


@pytest.mark.parametrize(
    ("name", "version", "kind", "spec"),
    [
        ("upstream-1.35", "v1alpha1", "Workload", {"podGroups": [{"name": "members", "policy": GANG}]}),
        ("upstream-1.36", "v1alpha2", "PodGroup", {"schedulingPolicy": GANG}),
        ("upstream-1.37", "v1beta1", "PodGroup", {"schedulingPolicy": GANG}),
        ("upstream", "v1beta1", "PodGroup", {"schedulingPolicy": GANG}),
    ],
)
def test_upstream_versions_differ(name, version, kind, spec):
    dialect = load(name)
    group = dialect.group.render("g", VALUES)
    assert (group["apiVersion"], group["kind"], group["spec"]) == (f"scheduling.k8s.io/{version}", kind, spec)
    by_workload = {"workloadRef": {"name": "g", "podGroup": "members"}}
    reference = by_workload if kind == "Workload" else {"schedulingGroup": {"podGroupName": "g"}}
    assert fill(dialect.member, VALUES) == {"spec": reference}


def test_override_keeps_what_it_does_not_name():
    timeout = load("pfnet", {"timeout": {"slack": "1s"}}).timeout
    assert (timeout.usual, timeout.short, timeout.slack) == (10, 3, 1)


def test_empty_string_takes_an_inherited_key_away():
    old, new = "scheduling.x-k8s.io/pod-group", "acme.example/squad"
    dialect = load("coscheduling", {"member": {"metadata": {"labels": {old: "", new: "{gang}"}}}})
    assert fill(dialect.member, VALUES) == {"metadata": {"labels": {new: "g"}}}


def test_example_in_the_manual_loads(tmp_path):
    manual = (Path(__file__).parents[3] / "docs/gangs.md").read_text()
    (tmp_path / "acme.toml").write_text(
        manual.partition("## Writing a dialect")[2].split("```")[1].removeprefix("toml")
    )
    dialect = load("acme.toml", source=tmp_path / "t.toml")
    assert dialect.group.render("g", VALUES)["spec"] == {"size": 3}
    assert fill(dialect.member, VALUES) == {"metadata": {"labels": {"acme.example/squad": "g"}}}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ({"member": {"metadata": {"labels": {"a": "{qourum}"}}}}, r"member: .*\{qourum\}.*quorum"),
        ({"queue": {"queue": {"body": {"spec": {"for": "{gang}"}}}}}, r"queue\.queue: .*\{gang\}"),
        ({"queue": {"queue": {"name": "default"}}}, r"queue\.queue\.name: "),
        ({"group": {"api-version": "../v1/x"}}, r"group\.api-version: "),
        ({"signs": {"waiting": [{"on": "group", "has": {}}]}}, r"signs\.waiting.*has: "),
        ({"gates": "a"}, "gates: "),
    ],
)
def test_mistake_is_refused_with_its_key(override, message):
    with pytest.raises(BadInput, match=rf"t\.toml: gang\.override: {message}"):
        load("volcano", override)


def test_requests_are_the_pods_whole_size():
    def container(gpus, **more):
        return {"resources": {"limits": {"cpu": "10m", "nvidia.com/gpu": gpus}}, **more}

    spec = {"initContainers": [container("2", restartPolicy="Always")], "containers": [container("1")]}
    assert objects._requests({"spec": spec | {"overhead": {"cpu": "1"}}}) == {"cpu": "1020m", "nvidia.com/gpu": "3"}


@pytest.mark.parametrize(
    ("dialect", "feature", "missing"),
    [
        ("coscheduling", "role-minimum", "has no [roles]"),
        ("coscheduling", "topology-refill", "has no [topology]"),
        ("coscheduling", "queue-hierarchy", "has no [quotas.parent]"),
        ("pfnet", "queue-limit", "has no [quotas]"),
        ("kueue", "subgroups", "never uses {needed} under [subgroups]"),
        ("koordinator", "subgroup-topology", "has no [subgroups]"),
        ("kai", "reserved-quota", "never uses {reserved} or {lendable} or {lends} under [quotas]"),
    ],
)
def test_feature_that_the_dialect_cannot_spell_gives_status_2(dialect, feature, missing, quick_cli, tmp_path):
    (tmp_path / "t.toml").write_text(f'name = "x"\n[gang]\ndialect = "{dialect}"\nfeatures = ["{feature}"]\n')
    result = quick_cli("run", "t.toml")
    assert result.returncode == 2
    assert f"t.toml: gang.features: '{feature}' cannot be tested, since the dialect {missing}" in result.stderr


def test_quota_object_keeps_what_an_override_gives_the_plain_one():
    dialect = load("volcano", {"queue": {"queue": {"body": {"spec": {"weight": 7}}}}})
    assert dialect.quotas.queue["queue"].body["spec"]["weight"] == 7
    assert "capability" not in dialect.queue["queue"].body["spec"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ({"roles": {"group": {"spec": {"x": "{role}"}}}}, r"roles.group: unknown placeholder \{role\}"),
        ({"quotas": {"queue": {"typo": {"body": {}}}}}, "quotas.queue.typo.api-version"),
        ({"topology": {"constraint": {"key": "{level_label}"}}}, "topology.constraint: .*did you mean 'level-label'"),
        ({"member": {"metadata": {"labels": {"a": "{Gang}"}}}}, "member: .*did you mean 'gang'"),
        ({"topology": {"group": {"body": {"spec": {}}}}}, "topology.group: .*leave out `body`"),
        ({"roles": {"entry": {"least": "{minimum}"}}}, "roles: .*`entry` is lost"),
        ({"roles": {"group": {"spec": {"all": "{entries}"}}}}, "roles: .*needs an `entry`"),
        ({"quotas": {"queue": 3}}, "quotas.queue"),
        ({"topology": {"layout": {"rack": {"each": "row"}}}}, "topology.layout.rack.each"),
    ],
)
def test_mistake_in_a_spelling_names_its_key(override, message):
    with pytest.raises(BadInput, match=message):
        load("volcano", override)
