"""The area's description."""

import json
from collections.abc import Collection, Iterator

from gpuconform.areas.common.capacity import no_node_is_overcommitted, no_pod_is_misplaced
from gpuconform.areas.common.starter import SCHEDULER_PROCESS
from gpuconform.areas.gang import features
from gpuconform.areas.gang.conditions import PART_LABEL
from gpuconform.areas.gang.dialect import GangDialect
from gpuconform.areas.gang.domains import LEVELS, WITHIN_LABEL
from gpuconform.areas.gang.fixture import Gangs
from gpuconform.areas.gang.planner import GangPlanner
from gpuconform.areas.gang.quotas import QUEUE_LABEL, QUOTA_INVARIANTS, named, quotas_of, use_of
from gpuconform.areas.gang.table import GangSection, GangTiming
from gpuconform.areas.gang.volume_rules import no_pod_is_away_from_its_volume
from gpuconform.areas.gang.work import work_invariants
from gpuconform.config.target import Target
from gpuconform.engine.area import Area, LaneState, fullness
from gpuconform.engine.needs import ClusterNeeds
from gpuconform.engine.permissions import to_manage
from gpuconform.engine.world import World
from gpuconform.judge.conditions import Invariant
from gpuconform.judge.view import View
from gpuconform_clusters.kinds import POD, Obj
from gpuconform_clusters.manifests import minimal_crd
from gpuconform_fixtures import storage
from gpuconform_fixtures.objects import labels_of


class GangArea(Area):
    name = "gang"
    title = "Gangs"
    position = 1
    table = GangSection
    dialect = GangDialect
    timing = GangTiming
    roles = ("scheduler", "controller")
    implied_roles = ("scheduler",)
    invariants = (
        Invariant("GANG-07", no_node_is_overcommitted),
        Invariant("GANG-31", no_pod_is_misplaced),
        *work_invariants("GANG-02", "GANG-10", "GANG-11", "GANG-13", "GANG-33"),
        *work_invariants("TXN-01", "TXN-04", "TXN-05", "TXN-06", "TXN-07", "TXN-08"),
        *work_invariants("ROLE-02", "TOPO-02", "QUOTA-08"),
        Invariant("VOL-01", no_pod_is_away_from_its_volume),
        *QUOTA_INVARIANTS,
    )
    fixtures = (Gangs,)
    planners = (GangPlanner,)
    starter_processes = (SCHEDULER_PROCESS,)

    def dialect_problems(self, dialect: GangDialect) -> Iterator[str]:
        if "{gang}" not in json.dumps(dialect.member):  # no scheduler could tell that the pods belong together
            yield "its [member] never uses {gang}, so no pod would name its gang"
        for table in ("roles", "subgroups", "topology"):
            if getattr(getattr(dialect, table), "group", None) and not dialect.group:
                yield f"it has {table}.group, but no [group] to lay that over"

    def unspelt_features(self, dialect: GangDialect) -> dict[str, str]:
        return features.unspelt(dialect)

    def needs(self, target: Target) -> ClusterNeeds:
        dialect, claimed = target.tables[GangDialect], target.tables[GangSection].features
        kinds = {each.of: each for each in (*features.further_kinds(dialect, claimed), *dialect.kinds)}.values()
        built_in = [each.of for each in kinds if each.built_in]
        built_in += storage.KINDS if features.VOLUME_FEATURES.intersection(claimed) else []
        return ClusterNeeds(
            crds=[minimal_crd(each.of, status=each.status_subresource) for each in kinds if not each.built_in],
            permissions=[to_manage(each.key, namespaced=each.namespaced) for each in built_in],
            controllers=dialect.controllers,
            gpu_resource=target.tables[GangSection].resource,
        )

    def adapt_pod(self, world: World, pod: Obj) -> Obj:
        return world.fixture(Gangs).objects.lone_pod(pod)

    def facts(self, obj: Obj) -> dict[str, str]:
        if obj.get("kind") != POD.kind:
            return {}
        claims = (each.get("persistentVolumeClaim", {}).get("claimName") for each in obj["spec"].get("volumes", ()))
        labels = {"part": PART_LABEL, "queue": QUEUE_LABEL, "within": WITHIN_LABEL}
        return {word: labels_of(obj).get(key, "") for word, key in labels.items()} | {
            "claim": " ".join(filter(None, claims))
        }

    def lanes(self, view: View) -> Iterator[LaneState]:
        for queue, quota in quotas_of(view).items():
            use = use_of(view, queue)
            style = fullness(use, use if quota.limit is None else quota.limit)
            yield LaneState(named(queue), style, f"uses {use}; {quota}")

    def node_details(self, view: View, node: Obj) -> list[str]:
        return [f"{level} {labels_of(node)[label]}" for level, label in LEVELS.items() if label in labels_of(node)]

    def notices(self, target: Target, fixtures: Collection[str]) -> Iterator[str]:
        timeout = target.tables[GangDialect].timeout
        hold = timeout.hold(timeout.usual)
        if target.timing.bearable_wait < hold <= target.timing.longest_wait and Gangs.fixture_name in fixtures:
            yield f"A gang that is not admitted is given two of the dialect's timeouts, {hold:g} s, before that fails."


AREA = GangArea()
