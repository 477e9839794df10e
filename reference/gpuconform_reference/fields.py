"""Reading the fields of API objects, which are plain dicts here. A field that is missing or malformed is empty."""

from datetime import UTC, datetime
from typing import Any

Obj = dict[str, Any]
FINISHED = ("Succeeded", "Failed")


def dig(obj: Any, *path: str) -> Any:
    for key in path:
        obj = obj.get(key) if isinstance(obj, dict) else None
    return obj


def list_at(obj: Obj, *path: str) -> list[Obj]:
    found = dig(obj, *path)
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def annotations(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def condition(obj: Obj, kind: str) -> Obj:
    return next((each for each in list_at(obj, "status", "conditions") if each.get("type") == kind), {})


def parse_time(text: Any) -> float:
    """Seconds since the epoch, or 0."""
    try:
        return datetime.fromisoformat(text).timestamp()
    except (TypeError, ValueError):
        return 0


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
