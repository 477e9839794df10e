"""Print the JSON Schema of a file format, for an editor."""

import argparse
import json
import pkgutil
from typing import Any

_MODELS = {
    "target": "target.model:TargetFile",
    "gang-dialect": "dialects.gang:GangDialect",
    "share-dialect": "dialects.share:ShareDialect",
    "claims-dialect": "dialects.claims:ClaimsDialect",
    "report": "report.model:Report",
}
_DIALECT_KEYS = {
    "schema": {"const": 1, "description": "This file's format."},
    "extends": {"type": "string", "description": "A bundled dialect's name, or a path. This file's keys win."},
}


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("format", nargs="?", default="target", choices=_MODELS, help="default: %(default)s")


def main(arguments: argparse.Namespace) -> int:
    print(json.dumps(schema_of(arguments.format), indent=2))
    return 0


def schema_of(format_: str) -> dict[str, Any]:
    schema: dict[str, Any] = pkgutil.resolve_name(f"gpuconform.{_MODELS[format_]}").model_json_schema(by_alias=True)
    if format_ == "target":
        _list_names(schema["$defs"])
    elif format_ != "report":
        schema["properties"] = _DIALECT_KEYS | schema["properties"]
        for table in (schema, *schema.get("$defs", {}).values()):  # with `extends`, a file may give any part of a table
            table.pop("required", None)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": f"gpuconform {format_}"}


def _list_names(tables: dict[str, Any]) -> None:
    """So that an editor completes the names of features and dialects."""
    from gpuconform.dialects.base import bundled_dialects
    from gpuconform.requirements import CORE, features_of
    from gpuconform.target.model import TargetFile

    for area in ("gang", "share", "claims"):
        section = TargetFile.model_fields[area].annotation.__args__[0]  # type: ignore[union-attr]
        keys = tables[section.__name__]["properties"]
        keys["features"]["items"] = {"enum": sorted({CORE, *features_of(area)})}
        keys["dialect"]["examples"] = bundled_dialects(area)
