"""Reads a target file, and finds everything wrong with it that can be found before a cluster starts."""

import itertools
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from gpuconform.config.area import AreaConfig, DialectSection, Section
from gpuconform.config.deployment import Deployment
from gpuconform.config.dialects import load_dialect
from gpuconform.config.files import Model, check_schema, field_name, read_toml, validate
from gpuconform.config.requirements import CORE, ID, family_of
from gpuconform.config.settings import with_settings
from gpuconform.config.shapes import shape_problems
from gpuconform.config.tables import Tables
from gpuconform.config.target import Target, TargetFile, target_file_model
from gpuconform.config.waivers import FORM, Waiver
from gpuconform_clusters.errors import BadInput, nearest
from gpuconform_clusters.redaction import SECRETS

BUNDLED = Path(__file__).parent.parent / "targets"


def bundled_targets() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.toml"))


def read_target(
    argument: str,
    areas: Sequence[AreaConfig],
    cluster: str,
    *,
    own_ids: bool,
    settings: Sequence[str] = (),
    checks: Callable[[Deployment, Path], Iterable[str]] = Deployment.problems,
) -> Target:
    """`argument` is a bundled name or a path. With `own_ids`, expected failures may name a vendor's requirements."""
    path = _find(argument)
    data = read_toml(path)
    check_schema(data, path)
    file = _validated(data, areas, path)
    if settings:
        data = with_settings(data, settings, [area.name for area in areas])
        file = validate(type(file), data, "--set")
    if path.parent == BUNDLED:
        _anchor_paths(file.variables)
    waivers = {str(Waiver.parse(key) or key): why for key, why in file.expected_failures.items()}
    file = file.model_copy(update={"expected_failures": waivers})
    deployment = file.for_cluster(getattr(file, cluster))
    sections = {area: section for area in areas if (section := getattr(file, field_name(area.name)))}
    by_name = {area.name: section for area, section in sections.items()}
    found = itertools.chain(
        _section_problems(sections, areas),
        (f"{area.name}.{problem}" for area in sections for problem in area.table_problems(by_name)),
        _role_problems(file, areas),
        _waiver_problems(file, areas, own_ids),
        _patch_problems(file),
        () if cluster == "existing" else (file.explained(each, cluster) for each in checks(deployment, path.parent)),
    )
    if problems := dict.fromkeys(itertools.islice(found, 20)):
        raise BadInput("\n".join(f"{path}: {problem}" for problem in problems))
    tables = Tables(by_name, dict(_dialects(sections, path)))
    services = {service: port for each in deployment.process for service, port in each.services.items()}
    target = Target(argument, path.absolute(), file, tables, deployment, tuple(sections), services=services)
    is_scheduled = any("scheduler" in area.roles for area in sections) and target.has_role("scheduler")
    if cluster != "local" and is_scheduled and "scheduler_name" not in file.model_fields_set:
        raise BadInput(
            f"{path}: scheduler-name: is required with --cluster {cluster}, or the cluster's own kube-scheduler would "
            'be judged as yours. If that is meant, write scheduler-name = "default-scheduler"'
        )
    SECRETS.add_public(
        f"{file.name} {file.scheduler_name} {file.patch!r} {json.dumps(tables.for_header(), ensure_ascii=False)}"
    )
    return target


def runs_only_on_kind(argument: str) -> bool:
    """It has pods or a chart there, and nothing that could start a program on `local`. Its reader judges the file."""
    try:
        path = _find(argument)
        data = read_toml(path)
        top, local, kind = (
            validate(Deployment, {key: table[key] for key in Deployment.model_fields if key in table}, path)
            for table in (data, data.get("local", {}), data.get("kind", {}))
        )
    except (BadInput, TypeError):
        return False
    local, kind = top.for_cluster(local), top.for_cluster(kind)
    has_programs = bool(local.process) or any(step.command for step in local.install)
    return bool(kind.pods or any(step.helm for step in kind.install)) and (bool(local.pods) or not has_programs)


def _anchor_paths(variables: Iterable[str]) -> None:
    """Those of a bundled target name the user's files, which do not lie in the kit's folder. Workers inherit this."""
    for name in variables:
        value = os.environ.get(name, "")
        if "/" in value or (os.path.exists(value) and not shutil.which(value)):  # noqa: PTH110, never raises
            os.environ[name] = str(Path(value).absolute())


def _validated(data: dict[str, Any], areas: Sequence[AreaConfig], path: Path) -> TargetFile:
    try:
        return validate(target_file_model(tuple(areas)), data, path)
    except BadInput as error:
        for key, value in data.items():
            if isinstance(value, dict) and f"{path}: {key}: unknown key; valid: " in str(error):
                hint = f"If [{key[:60]}] is the table of an area, install that area's package beside the kit."
                raise BadInput(f"{error}\n{hint}") from None
        raise


def _dialects(sections: dict[AreaConfig, Section], path: Path) -> Iterator[tuple[str, Model]]:
    for area, section in sections.items():
        if isinstance(section, DialectSection):
            dialect = load_dialect(area, section, path)
            if problem := next(area.dialect_problems(dialect), None):
                raise BadInput(f"{path}: {area.name}.dialect: {problem}")
            for feature, why in area.unspelt_features(dialect).items():
                if feature in section.features:
                    raise BadInput(
                        f"{path}: {area.name}.features: {feature!r} cannot be tested, since the dialect {why}"
                    )
            yield area.name, dialect


def _find(argument: str) -> Path:
    if argument in bundled_targets():
        return BUNDLED / f"{argument}.toml"
    if "/" in argument or "." in argument or (len(argument) < 255 and Path(argument).is_file()):
        return Path(argument)
    raise BadInput(f"{argument[:60]!r} is neither a file nor a bundled target; {nearest(argument, bundled_targets())}")


def _patch_problems(file: TargetFile) -> Iterator[str]:
    return (f"patch.{kind}.{problem}" for kind, patch in file.patch for problem in shape_problems(patch))


def _section_problems(sections: dict[AreaConfig, Section], areas: Sequence[AreaConfig]) -> Iterator[str]:
    if not sections:
        *others, last = (f"[{area.name}]" for area in areas)
        yield f"has none of the tables {', '.join(others)} and {last}, so there is nothing to check"
    for area, section in sections.items():
        for feature in sorted(set(section.features) - area.features - {CORE}):
            yield f"{area.name}.features: unknown feature {feature[:60]!r}; {nearest(feature, area.features)}"


def _role_problems(file: TargetFile, areas: Sequence[AreaConfig]) -> Iterator[str]:
    roles = dict.fromkeys(role for area in areas for role in area.roles)
    for table, deployment in {"": file, "local.": file.local, "kind.": file.kind, "existing.": file.existing}.items():
        for key in ("process", "pods") if deployment else ():
            for n, each in enumerate(getattr(deployment, key), 1):
                if each.role not in roles:
                    yield f"{table}{key}[{n}].role: unknown value {each.role[:60]!r}; {nearest(each.role, roles)}"


def _waiver_problems(file: TargetFile, areas: Sequence[AreaConfig], own_ids: bool) -> Iterator[str]:
    known = dict.fromkeys(id_ for area in areas for id_ in area.requirements)
    families = set(map(family_of, known))
    for key in file.expected_failures:
        where = f"expected-failures.{key[:200]}"
        if not (waiver := Waiver.parse(key)):
            yield f"{where}: {FORM}"
            continue
        for id_ in dict.fromkeys((waiver.requirement, waiver.home)):
            is_own = own_ids and ID.fullmatch(id_) and family_of(id_) not in families
            if id_ not in known and not is_own:
                yield f"{where}: unknown requirement {id_[:60]!r}; {nearest(id_, known)}"
