"""Checks on the parts of Kubernetes objects that users write.

The API server would drop an unknown field without a word, and refuse a label that is not text only later.
"""

from collections.abc import Iterator
from typing import Any

from gpuconform_clusters.errors import nearest

_PARTS = ("metadata", "spec", "status")
_TEXT_TABLES = ("labels", "annotations")


def shape_problems(fields: dict[str, Any]) -> Iterator[str]:
    """Each as `key: cause`."""
    for key, value in fields.items():
        if key not in _PARTS:
            hint = f"did you mean 'metadata.{key}'?" if key in _TEXT_TABLES else nearest(key, _PARTS)
            yield f"{key}: unknown key; {hint}"
        elif not isinstance(value, dict):
            yield f"{key}: should be a table"
        elif key == "metadata":
            yield from (f"metadata.{problem}" for problem in _metadata_problems(value))
        elif not _is_list_of_tables(value.get("containers", [])):
            yield f"{key}.containers: should be a list of tables"


def well_shaped(fields: dict[str, Any]) -> dict[str, Any]:
    if problem := next(shape_problems(fields), None):
        raise ValueError(problem)
    return fields


def with_sound_metadata(body: dict[str, Any]) -> dict[str, Any]:
    """For a custom object, whose other parts may have any name."""
    well_shaped({"metadata": body.get("metadata", {})})
    return body


def _is_list_of_tables(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


def _metadata_problems(metadata: dict[str, Any]) -> Iterator[str]:
    for key, table in metadata.items():
        if key not in (*_TEXT_TABLES, "finalizers"):
            yield f"{key}: unknown key; {nearest(key, _TEXT_TABLES)}"
        elif key in _TEXT_TABLES and not isinstance(table, dict):
            yield f"{key}: should be a table"
        elif key in _TEXT_TABLES:
            for name in (name for name, value in table.items() if not isinstance(value, str)):
                yield f"{key}.{name}: should be text. Put the value in quotes, and a key with dots too"
