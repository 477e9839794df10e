"""The fault proxy, in front of a real API server, with a Go client and with the reference's."""

import pytest

from gpuconform import is_bound, is_gone
from gpuconform.areas.common.probes import SchedulerProbes
from gpuconform.engine.targets import load_target
from gpuconform.config.options import Options
from gpuconform.engine.registry import requirements
from gpuconform.engine.runner import ScenarioRunner
from gpuconform.engine.scenario import Scenario
from gpuconform_fixtures.faults.rules import Request, Rule, writes
from mutants.altered import altered_target

BINDS = writes("pods", name="p", subresource="binding")


@pytest.fixture(scope="module", params=["kube-scheduler", "reference"])
def passes(request, cluster, tmp_path_factory):
    name = request.param
    target = altered_target(name, [], roles={"scheduler"}) if name == "reference" else load_target(name)
    with Lab(Options(out=tmp_path_factory.mktemp("proxy")), target, cluster, ["gangs"]) as lab:

        def run(steps):
            def scenario(world):
                world.fixture(SchedulerProbes)
                world.add_nodes(gpus=[1])
                world.settle()
                steps(world)

            tried = lab.run(Scenario(requirements()["GANG-01"], scenario, proxy=True))
            assert tried.verdict == "passed", tried.message

        yield run


def submit(world, name="p"):
    return world.submit(world.pod(name, {world.gpu_resource: 1}))


def binds_of(world):
    with world.frozen():
        notes = world.state.notes("request")
        return [
            (each["status"], each.get("fault"))
            for each in notes
            if (each["name"], each["subresource"]) == ("p", "binding")
        ]


def test_refused_write_does_not_land_and_its_retry_does(passes):
    def steps(world):
        with world.proxy.applying(Rule(BINDS, status=500)):
            world.eventually(is_bound(submit(world)))
        world.settle()
        assert binds_of(world) == [(0, "answered 500"), (201, None)]

    passes(steps)


def test_write_lands_although_its_reply_is_lost(passes):
    def steps(world):
        with world.proxy.applying(Rule(BINDS, lands=True)):
            world.eventually(is_bound(submit(world)))
        world.settle()
        assert binds_of(world)[0] == (201, "landed but got no answer")

    passes(steps)


def test_delayed_watch_hides_a_pod_until_it_ends(passes):
    def steps(world):
        with world.proxy.delayed_watches("pods"):
            pod = submit(world)
            assert not world.happens(is_bound(pod), deadline=0.5)
        world.eventually(is_bound(pod))

    passes(steps)


def test_broken_watch_hides_a_deletion_that_a_new_list_shows(passes):
    def steps(world):
        holder = submit(world, "holder")
        world.given(is_bound(holder))
        with world.proxy.broken_watches("pods"):
            world.stage.delete(holder)
            world.given(is_gone(holder))
            pod = submit(world)
            assert not world.happens(is_bound(pod), deadline=0.5)
        world.eventually(is_bound(pod))

    passes(steps)


@pytest.mark.parametrize(
    ("path", "parts"),
    [
        ("/api/v1/namespaces/a/pods/p/binding", ("pods", "a", "p", "binding")),
        ("/api/v1/nodes/n/status?timeout=1s", ("nodes", "", "n", "status")),
        ("/apis/example.com/v1/namespaces/a/things", ("things", "a", "", "")),
        ("/api/v1/namespaces/a/status", ("namespaces", "", "a", "status")),
        ("/version", ("", "", "", "")),
    ],
)
def test_request_is_read_off_its_path(path, parts):
    request = Request.parse("scheduler", "PUT", path)
    assert (request.resource, request.namespace, request.name, request.subresource) == parts


def test_rule_skips_and_then_takes_so_many():
    rule, request = Rule(writes("pods"), skip=1, times=2), Request("scheduler", "PUT", "pods")
    assert not rule.takes(Request("scheduler", "PUT", "nodes"))
    assert [rule.takes(request) for _ in range(4)] == [False, True, True, False]
