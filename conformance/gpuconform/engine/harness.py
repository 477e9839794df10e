"""One worker's cluster with the implementation running on it: what its scenarios share."""

import contextlib
import functools
import itertools
import secrets
import time
from collections.abc import Callable, Collection

from gpuconform.config.options import Options
from gpuconform.config.target import Target
from gpuconform.engine import clusters
from gpuconform.engine.installation import install
from gpuconform.engine.needs import ClusterNeeds
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.base import Cluster, Implementation
from gpuconform_clusters.errors import CannotStage, StartError, nearest
from gpuconform_clusters.kinds import CRD, Kind
from gpuconform_clusters.node_roles import NODE_ROLES
from gpuconform_clusters.pods import Pods
from gpuconform_clusters.processes import Processes
from gpuconform_fixtures.faults.admission import Policies
from gpuconform_fixtures.faults.proxy import FaultProxy
from gpuconform_fixtures.heartbeat import Heartbeat
from gpuconform_fixtures.history import Journal
from gpuconform_fixtures.recorder import Recorder
from gpuconform_fixtures.stage import KitError, Stage, WorkerContext
from gpuconform_fixtures.state import State


class Harness(contextlib.ExitStack):
    """Closing it stops and removes what `start` set up."""

    implementation: Implementation
    heartbeat: Heartbeat

    def __init__(self, options: Options, target: Target, cluster: Cluster, needs: ClusterNeeds) -> None:
        super().__init__()
        self.options = options
        self.target = target
        self.timing = target.timing
        """The target's, with `quiet` stretched to the scheduler's pace."""
        self.cluster = cluster
        self.needs = needs
        self.id = f"gc-{secrets.token_hex(3)}"
        self.policies = Policies(cluster.api, self.id, self.id)
        self.unresponsive: dict[str, str] = {}
        """The fixtures whose first probe was not served, with what to tell the user."""
        self.gpu_pace: dict[str, float] = {}
        """For each fixture whose sample work was served: the time for a turn at it, or 0 if probes take as long."""
        self.is_serving = True
        """Each part has served a probe since it was last started."""
        self.left_standing: list[Stage] = []
        """What the next teardown removes too."""
        self.further_kinds: list[Kind] = []
        """Those that the target wants in every history."""
        self.never_ready: set[Kind] = set()
        """The kinds of a dialect's objects that no controller has been seen to accept."""
        self.is_proxied = False
        self.tears_down = True
        """Off for a last scenario on a cluster that is thrown away."""
        self.pause: Callable[[Stage, str], None] | None = None
        """Is told of a failure, and returns when the user has looked at the cluster."""
        self.prepared_at = time.monotonic()
        self._serial = itertools.count()
        self._needs_restart = False
        self._harmed: set[str] = set()
        patch = target.file.patch
        patches = {"Node": patch.node, "Pod": patch.pod, "Namespace": patch.namespace}
        self._context = WorkerContext(cluster, Recorder(cluster.api), self.id, patches, target.timing.kit, needs.owns)

    def start(self) -> None:
        lease = clusters.create_run_namespace(self.target, self.cluster, self.needs, self.id, self)
        self.heartbeat = Heartbeat(self.cluster.api, lease)
        self.callback(self.heartbeat.stop)
        self.implementation = install(self.target, self.cluster, self.needs, self.id)
        self.callback(self.implementation.close)
        self.further_kinds = [self._served(each) for each in self.target.file.records]
        self.callback(self.cluster.run_controllers, ())
        self._run_only(())
        self.implementation.start()
        self.callback(self._context.recorder.stop)
        self.callback(self._remove_the_last_probes)
        self.callback(clusters.quietly, self.policies.remove)
        with contextlib.suppress(CannotStage):
            self.policies.install()  # now, because a new policy takes a second to come into force

    @functools.cached_property
    def proxy(self) -> FaultProxy:
        proxy = FaultProxy(self.cluster, self.implementation.caller_of, self.implementation.doorway())
        self.callback(proxy.stop)
        return proxy

    def new_stage(self, journal: Journal, state: State) -> Stage:
        return Stage(self._context, f"{self.id}-{next(self._serial)}", journal, state)

    def prepare(self, *, proxied: bool = False, controllers: Collection[str] = ()) -> None:
        """Gives the next scenario an implementation that no earlier one has left in a bad state."""
        self.prepared_at = time.monotonic()
        clusters.refuse_foreign_pods(self.target, self.cluster, self.needs)
        self._run_only(controllers)
        if proxied != self.is_proxied:
            self.implementation.use_proxy(self.proxy.endpoint if proxied else None)
            self.is_proxied, self._needs_restart = proxied, True
        if self._needs_restart or self.implementation.crashed():
            self.is_serving = False
            self.implementation.restart()
        else:
            for role in self._harmed:
                self.is_serving = False
                self.implementation.stop_role(role)
        self._needs_restart = False
        self._harmed.clear()
        self.implementation.start()

    def remove_what_is_left_standing(self) -> None:
        while self.tears_down and self.left_standing:
            self.left_standing.pop().tear_down()

    def _served(self, text: str) -> Kind:
        version, _, name = text.rpartition("/")
        try:
            return self.cluster.api.kind_of({"apiVersion": version, "kind": name})
        except ApiError as error:
            if error.status != 404:
                raise
            specs = (crd["spec"] for crd in self.cluster.api.items(CRD))
            known = [f"{s['group']}/{each['name']}/{s['names']['kind']}" for s in specs for each in s["versions"]]
            hint = nearest(text, known) if known else "it has no CRD at all"
            raise StartError(f"{self.target.path}: records: the cluster does not serve {text}; {hint}") from None

    def _remove_the_last_probes(self) -> None:
        with contextlib.suppress(ApiError, KitError):
            self.remove_what_is_left_standing()

    def run_controllers(self, further: Collection[str]) -> None:
        """Until the scenario ends."""
        self._run_only({*self.cluster.controllers, *further})

    def _run_only(self, further: Collection[str]) -> None:
        self.cluster.run_controllers({*self.target.file.cluster.controllers, *self.needs.controllers, *further})

    def require_restart(self, role: str = "") -> None:
        """The implementation is restarted before the next scenario: only this role, where the kit starts it."""
        programs = self.implementation.programs if isinstance(self.implementation, Processes) else ()
        if isinstance(self.implementation, Pods) and role in NODE_ROLES:  # each scenario starts its own
            return
        if any(each.role == role for each in programs):
            self._harmed.add(role)
        else:
            self._needs_restart = True
