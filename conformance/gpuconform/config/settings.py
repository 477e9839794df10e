"""`--set KEY=VALUE`: a change to the target file for one run."""

import contextlib
import tomllib
from collections.abc import Collection, Iterable
from typing import Any

from gpuconform.config.files import merged
from gpuconform_clusters.errors import BadInput


def with_settings(data: dict[str, Any], settings: Iterable[str], areas: Collection[str]) -> dict[str, Any]:
    """Only for keys that can hold no secret, since the report repeats the command line."""
    for setting in settings:
        key, equals, text = setting.partition("=")
        table, _, name = (part.strip() for part in key.partition("."))
        if not (
            equals and name and (table in ("timing", "expected-failures") or (table in areas and name == "features"))
        ):
            raise BadInput(
                f"--set {key[:60]}: should be timing.KEY=VALUE, AREA.features=A,B or expected-failures.ID=WHY"
            )
        if table in areas and not isinstance(data.get(table), dict):
            raise BadInput(f"--set {key[:60]}: the target has no [{table}] table")
        value = _value(text[:10_000], is_list=name == "features")
        data = merged(data, {table: {name.strip('"'): value}})
    return data


def _value(text: str, *, is_list: bool) -> Any:
    """As in the file, but the quotes and brackets, which a shell would take, may be left out."""
    if text.lstrip().startswith(('"', "[")):
        with contextlib.suppress(ValueError, RecursionError):
            return tomllib.loads(f"value = {text}")["value"]
    return [each.strip() for each in text.strip("[]").split(",") if each.strip()] if is_list else text
