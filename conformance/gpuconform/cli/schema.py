"""Print the JSON Schema of a file format, for an editor."""

import argparse
import json
from typing import Any

from gpuconform_clusters.errors import BadInput, nearest

_DIALECT_KEYS = {
    "schema": {"const": 1, "description": "This file's format."},
    "extends": {"type": "string", "description": "A bundled dialect's name, or a path. This file's keys win."},
}


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("format", nargs="?", default="target", help="target (the default), AREA-dialect or report")


def main(arguments: argparse.Namespace) -> int:
    print(json.dumps(schema_of(arguments.format), indent=2))
    return 0


def schema_of(format_: str) -> dict[str, Any]:
    from pydantic import BaseModel

    from gpuconform.config.target import target_file_model
    from gpuconform.engine.registry import installed_areas
    from gpuconform.report.model import Report

    areas = installed_areas()
    dialects = {f"{area.name}-dialect": area.dialect for area in areas if area.dialect}
    models: dict[str, type[BaseModel]] = {"target": target_file_model(areas), **dialects, "report": Report}
    if format_ not in models:
        raise BadInput(f"unknown format {format_[:60]!r}; {nearest(format_, models)}")
    schema = models[format_].model_json_schema(by_alias=True)
    if format_ == "target":
        _list_names(schema)
    elif format_ in dialects:
        schema["properties"] = _DIALECT_KEYS | schema["properties"]
        for table in (schema, *schema.get("$defs", {}).values()):  # with `extends`, a file may give any part of a table
            table.pop("required", None)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": f"gpuconform {format_}"}


def _list_names(schema: dict[str, Any]) -> None:
    """So that an editor completes the names of features, dialects and roles."""
    from gpuconform.config.requirements import CORE
    from gpuconform.engine.registry import installed_areas

    tables = schema["$defs"]
    for area in installed_areas():
        keys = tables[schema["properties"][area.name]["anyOf"][0]["$ref"].rpartition("/")[2]]["properties"]
        known = keys["features"]["items"].get("enum", ())  # areas may share the model of their table
        keys["features"]["items"] = {"enum": sorted({CORE, *known, *area.features})}
        if area.dialect:
            keys["dialect"]["examples"] = list(area.bundled_dialects)
    roles = list(dict.fromkeys(role for area in installed_areas() for role in area.roles))
    for name in ("Process", "RolePods"):
        tables[name]["properties"]["role"]["enum"] = roles
