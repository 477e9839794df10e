"""Loads a target with the installed areas."""

from typing import Any

from gpuconform.config.deployment import Deployment
from gpuconform.config.load import read_target
from gpuconform.config.options import Options
from gpuconform.config.target import Target
from gpuconform.config.waivers import Waiver, case_names
from gpuconform.engine.registry import installed_areas
from gpuconform.engine.scenario import catalogue
from gpuconform_clusters.errors import BadInput, nearest
from gpuconform_clusters.node_roles import NODE_ROLES


def target_of(options: Options, *, own_ids: bool = False) -> Target:
    """As the options have it. The manifests of a cluster that is up have been checked, and may be large."""
    checks = Deployment.process_problems if options.attach else Deployment.problems
    target = load_target(options.target, options.cluster, own_ids=own_ids, settings=options.settings, checks=checks)
    roles = {role for area in target.areas for role in area.roles if target.has_role(role)} - NODE_ROLES.keys()
    for role in options.external:
        if role in NODE_ROLES:
            raise BadInput(
                f"--external {role}: the kit starts one for each node that a scenario makes, so you cannot run it"
            )
        if role not in roles:
            raise BadInput(f"--external: the target has no role {role[:60]!r}; {nearest(role, roles)}")
    return target.run_by_user(options.external) if options.external else target


def load_target(argument: str, cluster: str = "local", *, own_ids: bool = False, **more: Any) -> Target:
    """As `read_target`. Without `own_ids` all scenarios are known, so the cases that it waives are checked too."""
    target = read_target(argument, installed_areas(), cluster, own_ids=own_ids, **more)
    for key in () if own_ids else target.file.expected_failures:
        if (waiver := Waiver.parse(key)) and waiver.case:
            scenarios = [each for each in catalogue() if each.requirement.id == waiver.home]
            cases = {name for each in scenarios for name in case_names(each.name)}
            if waiver.case not in cases:
                cause = f"{waiver.home} has no case {waiver.case[:60]!r}; {nearest(waiver.case, cases)}"
                raise BadInput(f"{target.path}: expected-failures.{key[:200]}: {cause}")
    return target
