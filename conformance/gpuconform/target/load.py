"""Reads a target file, and finds everything wrong with it that can be found before a cluster starts."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path

from gpuconform.dialects.base import load_dialect
from gpuconform.dialects.claims import ClaimsDialect
from gpuconform.dialects.gang import GangDialect
from gpuconform.dialects.shapes import shape_problems
from gpuconform.dialects.share import ShareDialect
from gpuconform.files import check_schema, read_toml, validate
from gpuconform.requirements import AREAS, CORE, features_of, requirements
from gpuconform.scenario import catalogue
from gpuconform.target.model import Areas, Target, TargetFile
from gpuconform.target.waivers import FORM, Waiver, case_names
from gpuconform_clusters.errors import BadInput, nearest
from gpuconform_clusters.redaction import SECRETS

_BUNDLED = Path(__file__).parent.parent / "targets"
OWN_ID = re.compile(r"[A-Z][A-Z0-9]*-\d+")


def bundled_targets() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob("*.toml"))


def load_target(argument: str, cluster: str = "local", *, own_ids: bool = False) -> Target:
    """`argument` is a bundled name or a path. With `own_ids`, expected failures may name a vendor's requirements."""
    path = _find(argument)
    data = read_toml(path)
    check_schema(data, path)
    file = validate(TargetFile, data, path)
    waivers = {str(Waiver.parse(key) or key): why for key, why in file.expected_failures.items()}
    file = file.model_copy(update={"expected_failures": waivers})
    deployment = file.for_cluster(getattr(file, cluster))
    found = itertools.chain(
        _name_problems(file),
        _waiver_problems(file, own_ids),
        _patch_problems(file),
        () if cluster == "existing" else deployment.problems(path.parent),
    )
    if problems := dict.fromkeys(itertools.islice(found, 20)):
        raise BadInput("\n".join(f"{path}: {problem}" for problem in problems))
    areas = Areas(
        gang=file.gang,
        gang_dialect=load_dialect(GangDialect, "gang", file.gang, path) if file.gang else None,
        share=file.share,
        share_dialect=load_dialect(ShareDialect, "share", file.share, path) if file.share else None,
        claims=file.claims,
        claims_dialect=load_dialect(ClaimsDialect, "claims", file.claims, path) if file.claims else None,
    )
    if areas.gang_dialect and "{gang}" not in json.dumps(areas.gang_dialect.member):
        # No scheduler could tell that the pods belong together, and every one would be accused.
        raise BadInput(f"{path}: gang.dialect: its [member] never uses {{gang}}, so no pod would name its gang")
    target = Target(argument, path.absolute(), file, areas, deployment)
    is_scheduled = (file.gang or file.share) and target.has_role("scheduler")
    if cluster != "local" and is_scheduled and "scheduler_name" not in file.model_fields_set:
        raise BadInput(
            f"{path}: scheduler-name: is required with --cluster {cluster}, or the cluster's own kube-scheduler would "
            'be judged as yours. If that is meant, write scheduler-name = "default-scheduler"'
        )
    SECRETS.add_public(f"{file.name} {file.scheduler_name} {file.patch!r} {areas.model_dump_json(by_alias=True)}")
    return target


def _find(argument: str) -> Path:
    if argument in bundled_targets():
        return _BUNDLED / f"{argument}.toml"
    if "/" in argument or "." in argument or (len(argument) < 255 and Path(argument).is_file()):
        return Path(argument)
    raise BadInput(f"{argument[:60]!r} is neither a file nor a bundled target; {nearest(argument, bundled_targets())}")


def _patch_problems(file: TargetFile) -> Iterator[str]:
    return (f"patch.{kind}.{problem}" for kind, patch in file.patch for problem in shape_problems(patch))


def _name_problems(file: TargetFile) -> Iterator[str]:
    if not (file.gang or file.share or file.claims):
        yield "has none of the tables [gang], [share] and [claims], so there is nothing to check"
    for area in AREAS:
        section = getattr(file, area)
        for feature in sorted(set(section.features if section else ()) - features_of(area) - {CORE}):
            yield f"{area}.features: unknown feature {feature[:60]!r}; {nearest(feature, features_of(area))}"


def _waiver_problems(file: TargetFile, own_ids: bool) -> Iterator[str]:
    families = {id_.partition("-")[0] for id_ in requirements()}
    for key in file.expected_failures:
        where = f"expected-failures.{key[:200]}"
        if not (waiver := Waiver.parse(key)):
            yield f"{where}: {FORM}"
            continue
        for id_ in dict.fromkeys((waiver.requirement, waiver.home)):
            is_own = own_ids and OWN_ID.fullmatch(id_) and id_.partition("-")[0] not in families
            if id_ not in requirements() and not is_own:
                yield f"{where}: unknown requirement {id_[:60]!r}; {nearest(id_, requirements())}"
        if waiver.case and waiver.home in requirements() and not own_ids:
            cases = {
                name for each in catalogue() if each.requirement.id == waiver.home for name in case_names(each.name)
            }
            if waiver.case not in cases:
                yield f"{where}: {waiver.home} has no case {waiver.case[:60]!r}; {nearest(waiver.case, cases)}"
