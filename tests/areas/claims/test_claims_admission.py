"""Targets with an admission step of their own, for which admission policies stand in."""

import contextlib
import dataclasses
import json
import time
from types import SimpleNamespace

import pytest

from attempts import attempt
from gpuconform.areas.claims.dialect import ClaimsDialect
from gpuconform.config.options import Options
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import catalogue
from gpuconform.engine.targets import load_target
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.kinds import POLICY, POLICY_BINDING
from gpuconform_fixtures.kubevirt import KubeVirt
from gpuconform_fixtures.objects import merge_patch
from mutants import legal
from mutants.altered import altered_target
from mutants.claims import serves_lost_sets_and_orders_in_one_queue_by_age

DIALECT = load_target("reference").tables[ClaimsDialect]
REFERENCES = DIALECT.keys.references


@contextlib.contextmanager
def denying(api, example, expression, params=None):
    """Denies what is of the example's kind, unless the expression holds for each object of the kind `params`."""
    plural = api.kind_of(example).plural
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": [plural], "operations": ["CREATE"]}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]}
    name = f"test-{time.monotonic_ns()}"
    binding = {"policyName": name, "validationActions": ["Deny"]}
    if params:
        policy["paramKind"] = {"apiVersion": params.api_version, "kind": params.kind}
        binding["paramRef"] = {"selector": {}, "parameterNotFoundAction": "Deny"}
    with contextlib.ExitStack() as created:
        for obj in (POLICY.new(name, spec=policy), POLICY_BINDING.new(name, spec=binding)):
            created.callback(api.delete, api.create(obj))
        while name not in (denial := denial_of(api, example)) or "failed to configure policy" in denial:
            time.sleep(0.1)
        yield
    while denial_of(api, example):
        time.sleep(0.1)


def denial_of(api, obj):
    try:
        api.create(obj, dryRun="All")
    except ApiError as error:
        return str(error)
    return ""


def admitting_orders_that_fit(api):
    fits = "!has(params.metadata.deletionTimestamp) && object.spec.count <= params.?status.?maxFreePerNode.orValue(0)"
    example = DIALECT.new_claim("example", "default", "none", 1)
    return denying(api, example, f"params.metadata.name != object.spec.className || {fits}", DIALECT.class_kind)


def admitting_vmis(api, further="true"):
    example = DIALECT.spelling.vmi.new("example", "default", annotations={REFERENCES: "no-such-claim"})
    return denying(api, example, f"!object.metadata.annotations['{REFERENCES}'].contains('no-such-claim') && {further}")


def runner_of(cluster, out, *replacements, **timing):
    target = altered_target("reference", replacements, roles={"controller"}, **timing)
    return ScenarioRunner(Options(out=out), target, cluster, {"claims"})


def scenarios_of(*ids):
    return [each for each in catalogue() if each.requirement.id in ids]


def notes(path, type_):
    return [each for each in map(json.loads, path.read_text().splitlines()) if each["type"] == type_]


@pytest.mark.mutant
def test_admission_may_deny_an_order_that_does_not_fit(cluster, tmp_path):
    scenarios = scenarios_of("CAP-01", "CAP-02", "CAP-03", "CAP-06", "ORD-01", "ORD-02", "ORD-03", "DEL-01", "DEL-02")
    scenarios += scenarios_of("SET-11")[1:]
    with runner_of(cluster, tmp_path) as runner, admitting_orders_that_fit(cluster.api):
        tries = {each.name: attempt(runner, each) for each in scenarios}
    assert {name: each.message for name, each in tries.items() if each.verdict != "passed" or each.findings} == {}
    assert any(notes(tmp_path / each.history, "denied") for each in tries.values())


@pytest.mark.mutant
def test_room_on_loan_is_not_taken_by_a_pass_that_began_before_it_went(cluster, tmp_path):
    slow = [legal.reads_the_nodes_long_before_the_classes, legal.writes_a_claims_status_late]

    def queues(world, claims):
        first, _ = claims.queue("first", "second", in_turn=True)
        world.eventually(first.is_on(claims.node(1)))

    with runner_of(cluster, tmp_path, *slow, blocked_probe=60) as runner, admitting_orders_that_fit(cluster.api):
        tried = attempt(runner, dataclasses.replace(scenarios_of("ORD-03")[0], function=queues))
    assert tried.verdict == "passed", tried.message


@pytest.mark.mutant
def test_order_competes_with_a_lost_set_though_admission_denied_it(cluster, tmp_path):
    bug = serves_lost_sets_and_orders_in_one_queue_by_age
    with runner_of(cluster, tmp_path, bug, deadline=5, startup=20) as runner, admitting_orders_that_fit(cluster.api):
        tried = attempt(runner, *scenarios_of("ORD-02"))
    assert tried.verdict == "failed", tried.message
    assert "claim b-order is Bound" in tried.message
    assert notes(tmp_path / tried.history, "denied")


def test_second_vmi_has_to_be_denied_only_by_a_target_that_has_admission(cluster, tmp_path):
    (scenario,) = scenarios_of("ATT-02")
    with runner_of(cluster, tmp_path) as runner:
        tries = [attempt(runner, scenario, label="none")]
        with admitting_vmis(cluster.api, "object.metadata.name != 'vm2'"):
            tries.append(attempt(runner, scenario, label="strict"))
        with admitting_vmis(cluster.api):
            tries.append(attempt(runner, scenario, label="lax"))
    told = [(each.verdict, *(note["by"] for note in notes(tmp_path / each.history, "admission"))) for each in tries]
    assert told == [("passed", "kit"), ("passed", "target"), ("failed", "target")], [each.message for each in tries]
    assert "VMI vm2 was admitted" in tries[-1].message


@pytest.mark.mutant
def test_admission_may_deny_a_vmi_while_the_template_claim_of_the_last_one_is_there(cluster, tmp_path):
    """That is for as long as the kit refuses the claim's deletion, which the namespace shows."""
    refused = "namespaceObject.metadata.?annotations[?'gpuconform.io/refuse'].orValue('')"
    with runner_of(cluster, tmp_path) as runner, admitting_vmis(cluster.api, f"!{refused}.contains('DELETE')"):
        tried = attempt(runner, *scenarios_of("GATE-09"))
    assert tried.verdict == "passed", tried.message
    assert [each["vmi"] for each in notes(tmp_path / tried.history, "denied")] == ["vm1"]


@pytest.mark.parametrize("gpus", [[], [{"name": "gpuclaim-0-0", "deviceName": "example.com/gpu"}]])
def test_admission_that_denies_nothing_shows_by_the_gpus_that_it_fills_in(gpus):
    def admit(vmi, dryRun):
        return merge_patch(vmi, {"spec": {"domain": {"devices": {"gpus": gpus}}}})

    stage = SimpleNamespace(
        api=SimpleNamespace(create=admit), create=lambda obj: merge_patch(obj, {"metadata": {"uid": "1"}})
    )
    kubevirt = KubeVirt(stage, DIALECT.spelling)
    assert kubevirt.has_admission(kubevirt.define("vm", "ns", [])) == bool(gpus)
