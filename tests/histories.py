"""Writes small histories by hand, to test checks with no cluster."""

import copy
import itertools

from gpuconform.engine.registry import installed_areas
from gpuconform.engine.targets import load_target
from gpuconform.judge.judge import Judge
from gpuconform_clusters.kinds import NODE, POD
from gpuconform_fixtures.objects import merge_patch

GPU = "nvidia.com/gpu"


class Story:
    """Feeds a judge as a run would. Objects are returned, so that a later version can be made with `change`."""

    def __init__(self, requirement="GANG-02", target="reference", **header):
        self.judge = Judge(installed_areas())
        self.view = self.judge.view
        self._seq = itertools.count()
        self._kinds = {}
        areas = load_target(target).tables.for_header()
        self.note("header", schema=3, requirement=requirement, areas=areas, **header)

    def note(self, type_, /, **data):
        seq = next(self._seq)
        self.judge.feed({"seq": seq, "at": seq / 10, "type": type_, **copy.deepcopy(data)})
        return seq

    def add(self, kind, obj):
        obj = merge_patch(obj, {"metadata": {"uid": f"uid-{len(self._kinds)}"}})
        self._kinds[obj["metadata"]["uid"]] = kind
        return self._event("ADDED", obj)

    def change(self, obj, patch):
        return self._event("MODIFIED", merge_patch(self.view.latest(obj["metadata"]["uid"]), patch))

    def remove(self, obj):
        return self._event("DELETED", self.view.latest(obj["metadata"]["uid"]))

    def node(self, name, resources, **fields):
        room = {"pods": "5k", **{key: str(value) for key, value in resources.items()}}
        return self.add(NODE, NODE.new(name, spec={}, status={"capacity": room, "allocatable": room}, **fields))

    def pod(self, name, limits, **fields):
        container = {"name": "main", "resources": {"limits": {key: str(value) for key, value in limits.items()}}}
        return self.add(POD, POD.new(name, "ns", spec={"containers": [container]}, **fields))

    def bind(self, pod, node, annotations=None, *, by_kit=False):
        if by_kit:
            self.note("write", verb="bind", kind="pods", name=pod["metadata"]["name"], uid=pod["metadata"]["uid"])
        return self.change(pod, {"spec": {"nodeName": node}, "metadata": {"annotations": annotations or {}}})

    def settle(self, by="probes"):
        self.note("settling")
        self.note("settled", by=by)

    def open(self, mode, condition, **more):
        check = len(self.view.notes("open"))
        self.note("open", check=check, mode=mode, condition=vars(condition), **more)
        return check

    def close(self, check, **more):
        self.note("close", check=check, **more)

    def check(self, mode, condition, **more):
        self.close(self.open(mode, condition), **more)

    @property
    def broken(self):
        """The requirements with a finding. A check that raised is an error here, not a silent pass."""
        outcome = self.judge.outcome()
        assert "failed to judge" not in outcome.message, outcome.message
        return [each.requirement for each in outcome.findings]

    @property
    def verdict(self):
        return self.judge.outcome().verdict

    def _event(self, event, obj):
        self.note("object", kind=self._kinds[obj["metadata"]["uid"]].key, event=event, object=obj)
        return obj
