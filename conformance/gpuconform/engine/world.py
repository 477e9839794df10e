"""The `world` fixture: the nodes, pods and faults of one scenario."""

import contextlib
import functools
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, TypeVar, cast

from gpuconform.engine.faulting import Faulting
from gpuconform.engine.harness import Harness
from gpuconform.judge.judge import Judge
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.errors import CannotStage
from gpuconform_clusters.kinds import NODE, POD, PRIORITY_CLASS, Obj
from gpuconform_fixtures.kubelet import Kubelet
from gpuconform_fixtures.nodes import Nodes
from gpuconform_fixtures.objects import USUAL_REQUESTS, merge_patch, name_of
from gpuconform_fixtures.stage import Stage

F = TypeVar("F")
IMAGE = "gpuconform.invalid/never-pulled"
NO_SCHEDULER = {"schedulerName": "gpuconform-nobody"}
_WEBHOOK_DENIAL = re.compile(r'admission webhook "[^"]*" denied the request')


class Unsupported(Exception):
    """The target does not claim what this scenario is about."""


class World(Faulting):
    """The nodes, pods and faults of one scenario."""

    def __init__(
        self,
        harness: Harness,
        stage: Stage,
        judge: Judge,
        seed: str,
        pod_hooks: Sequence[Callable[["World", Obj], Obj]],
    ) -> None:
        super().__init__(harness, stage, judge)
        self.target = harness.target
        self.gpu_resource = harness.needs.gpu_resource
        """What `add_nodes` counts GPUs in."""
        self.random = random.Random(seed)
        self.cleanup = contextlib.ExitStack()
        """Closed when the scenario is over, before its objects are deleted."""
        self.nodes = Nodes(stage)
        self.kubelet = Kubelet(stage, self.nodes)
        self.cleanup.callback(self.nodes.close)
        self.cleanup.callback(self.kubelet.stop)
        self.needs: set[str] = set()
        """What the scenario has declared that it needs of a cluster."""
        self.spellings: list[Callable[[Obj], Obj]] = []
        """Each rewrites what `pod` returns."""
        self.premises: list[Callable[[], str]] = []
        """Each says what has happened that the scenario counted on not to. Its checks then accuse nobody."""
        self._pod_hooks = pod_hooks
        self._fixtures: dict[object, object] = {}
        self._priority_classes: dict[tuple[int, bool], str] = {}
        stage.record(POD, NODE, *harness.further_kinds)

    @functools.cached_property
    def namespace(self) -> str:
        """A namespace that no other scenario has."""
        return self.stage.add_namespace("ns")

    def fixture(self, kind: Callable[["World"], F]) -> F:
        """The scenario's one fixture of this class."""
        if kind not in self._fixtures:
            self._fixtures[kind] = kind(self)
        return cast(F, self._fixtures[kind])

    def add_nodes(self, *, gpus: Sequence[int], **more: Any) -> list[Obj]:
        """Adds and returns a node for each count of GPUs. `labels`, `annotations` and `taints` go on all of them."""
        return [self.nodes.add({self.gpu_resource: count}, **more) for count in gpus]

    def pod(self, name: str, limits: Mapping[str, int | str] = {}, *, patch: Obj | None = None) -> Obj:
        """Returns a pod for your scheduler, confined to the scenario's nodes. It is not created yet."""
        spec = {
            "schedulerName": self.target.file.scheduler_name,
            "containers": [self.container("main", limits)],
            "nodeSelector": self.nodes.selector,
            "tolerations": [self.nodes.toleration],
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
        }
        pod = merge_patch(POD.new(name, self.namespace, spec=spec), patch or {})
        for respell in self.spellings:
            pod = respell(pod)
        return pod

    def container(self, name: str, limits: Mapping[str, int | str] = {}) -> Obj:
        """For a pod's `patch`. It asks for a little CPU, since some schedulers treat a pod with no requests apart."""
        amounts = {**USUAL_REQUESTS, **{key: str(value) for key, value in limits.items()}}
        template: Obj = next(iter(self.target.file.patch.pod.get("spec", {}).get("containers", ())), {})
        return merge_patch({"image": IMAGE, **template}, {"name": name, "resources": {"limits": amounts}})

    def submit(self, pod: Obj, *, wait: bool = True) -> Obj:
        """Creates a single pod, with whatever the target's dialects need to schedule one."""
        for hook in self._pod_hooks:
            pod = hook(self, pod)
        return self.stage.create(pod, wait=wait)

    def plant(self, pod: Obj, node: Obj, annotations: Mapping[str, str] = {}) -> Obj:
        """Creates a pod that no scheduler looks at, and binds it. Settle before relying on its being known."""
        created = self.stage.create(merge_patch(pod, {"spec": NO_SCHEDULER}))
        self.stage.bind(created, name_of(node), annotations)
        return created

    def priority_class(self, value: int, *, preempts: bool = True) -> str:
        if (value, preempts) not in self._priority_classes:
            name = self.stage.name(f"priority{value}{'' if preempts else '-never'}")
            policy = "PreemptLowerPriority" if preempts else "Never"
            self.stage.create(PRIORITY_CLASS.new(name, value=value, preemptionPolicy=policy))
            self._priority_classes[value, preempts] = name
        return self._priority_classes[value, preempts]

    def need_wait(self, seconds: float, what: str) -> None:
        """Makes the scenario `not-run` if it would have to wait longer than the target allows."""
        if seconds > self.timing.longest_wait:
            self.not_run(f"It has to wait out {what}, {seconds:g} s. To run it, remove [timing] max-wait.")

    def need_no_strict_queue(self) -> None:
        if self.probes_may_block:
            self.unsupported("The target declares a strict queue order.")

    @contextlib.contextmanager
    def if_allowed(self, what: str) -> Iterator[None]:
        """Makes the scenario `not-run` on a cluster that forbids a write of the block, or does not serve it.

        On a cluster of the kit's, a webhook can only be the target's own. What that denies, it does not offer.
        """
        try:
            yield
        except ApiError as error:
            if _WEBHOOK_DENIAL.search(str(error)) and self.stage.cluster.name != "existing":
                self.unsupported(f"The target does not allow {what}: {error}")
            if error.status not in (403, 404):
                raise
            self.not_run(f"It needs {what}: {error}")

    def not_run(self, missing: str) -> NoReturn:
        """Ends the scenario as `not-run`, and says what is missing."""
        raise CannotStage(missing)

    def unsupported(self, why: str) -> NoReturn:
        """Ends the scenario as `unsupported`."""
        raise Unsupported(why)
