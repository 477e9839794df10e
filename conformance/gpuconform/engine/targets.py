"""Loads a target with the installed areas."""

from gpuconform.config.load import read_target
from gpuconform.config.target import Target
from gpuconform.config.waivers import Waiver, case_names
from gpuconform.engine.registry import installed_areas
from gpuconform.engine.scenario import catalogue
from gpuconform_clusters.errors import BadInput, nearest


def load_target(argument: str, cluster: str = "local", *, own_ids: bool = False) -> Target:
    """As `read_target`. Without `own_ids` all scenarios are known, so the cases that it waives are checked too."""
    target = read_target(argument, installed_areas(), cluster, own_ids=own_ids)
    for key in () if own_ids else target.file.expected_failures:
        if (waiver := Waiver.parse(key)) and waiver.case:
            scenarios = [each for each in catalogue() if each.requirement.id == waiver.home]
            cases = {name for each in scenarios for name in case_names(each.name)}
            if waiver.case not in cases:
                cause = f"{waiver.home} has no case {waiver.case[:60]!r}; {nearest(waiver.case, cases)}"
                raise BadInput(f"{target.path}: expected-failures.{key[:200]}: {cause}")
    return target
