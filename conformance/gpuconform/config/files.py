"""What every file that users write has in common: kebab-case keys, durations, limits, and errors that name the key."""

import keyword
import re
import tomllib
import types
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, WithJsonSchema

from gpuconform_clusters.documents import read_text
from gpuconform_clusters.errors import BadInput, nearest

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
_UNITS = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0}
_PART = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h)"
_STRINGS = (
    r'"""(?:\\.|[^\\"]|"(?!""))*+"{0,5}',
    r'"(?:\\.|[^\\"\n])*+"?',
    r"'''(?:[^']|'(?!''))*+'{0,5}",
    r"'[^'\n]*+'?",
)
_STRING_OR_COMMENT = re.compile("|".join((*_STRINGS, r"#[^\n]*+")), re.S)
_LONG_KEY = re.compile(rf"\.(?:[ \t]*+[\w-]++[ \t]*+\.){{{MAX_DEPTH}}}")
_MOST_ERRORS = 20


class Model(BaseModel):
    """A table in a file."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=lambda name: name.rstrip("_").replace("_", "-"),
        populate_by_name=True,
        defer_build=True,
    )


M = TypeVar("M", bound=BaseModel)


def field_name(key: str) -> str:
    """The name of a model's field that stands for this key of a file."""
    return key.replace("-", "_") + "_" * (keyword.iskeyword(key) or hasattr(Model, key))


def seconds(value: object) -> float:
    """Reads `20`, `"20"`, `"20s"` or `"1m30s"`."""
    text = str(value).strip()
    if re.fullmatch(rf"({_PART}\s*)+", text):
        total = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
    elif re.fullmatch(r"\d+(\.\d+)?(e-\d+)?", text):
        total = float(text)
    else:
        raise ValueError(f'{text[:40]!r} is not a duration such as 20, "20s" or "1m30s"')
    if total > 86400:
        raise ValueError("is longer than the limit of 24 hours")
    return total


Seconds = Annotated[float, BeforeValidator(seconds), WithJsonSchema({"type": ["number", "string"]})]


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_BYTES)
    too_deep = BadInput(f"{path}: is nested deeper than the limit of {MAX_DEPTH} levels")
    if _LONG_KEY.search(_STRING_OR_COMMENT.sub("x", text)):  # the parser takes quadratic time over one
        raise too_deep
    try:
        data = tomllib.loads(text)
    except ValueError as error:
        raise BadInput(f"{path}: bad TOML: {error}{_hint(text, str(error))}") from None
    except RecursionError:
        raise too_deep from None
    level: list[Any] = [data]
    for _ in range(MAX_DEPTH):
        tables = (each.values() if isinstance(each, dict) else each for each in level)
        level = [value for table in tables for value in table if isinstance(value, dict | list)]
    if level:
        raise too_deep
    return data


def _hint(text: str, error: str) -> str:
    """For mistakes that are hard to see. The line itself is not shown, since it may hold a credential."""
    number = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1 if number else -1]
    if re.search("[\u2018\u2019\u201c\u201d\u00a0\u200b\ufeff]", line):
        return "; the line has a curly quote or an invisible character"
    if line.startswith("```"):
        return "; remove the code fence that was copied with the text"
    if re.match(r"\s*[\w.-]*/[\w./-]*\s*=|\s*[\w-]+@[\w-]+\s*=", line):
        return "; a key with / or @ needs quotes"
    if re.match(r"\s*[\w-]+\s*=\s*[\w./]", line):
        return "; text needs quotes"
    return "; this file is TOML, which has `key = value`" if re.match(r"\s*[\w-]+:", line) else ""


def check_schema(data: Mapping[str, Any], source: object, newest: int = 1) -> None:
    """Refuses a format version that this release does not know, before its keys are called misspelt."""
    version = data.get("schema", 1)
    if type(version) is not int:
        raise BadInput(f"{source}: schema: should be a whole number, such as {newest}, with no quotes")
    if not 1 <= version <= newest:
        raise BadInput(f"{source}: schema: {version!r} is not a format that this release reads (newest: {newest})")


def validate(model: type[M], data: object, source: object) -> M:
    """Builds a model, or raises BadInput with one line for each wrong key."""
    try:
        return model.model_validate(data, by_name=False)  # a file has one spelling, the one in the JSON Schema
    except ValidationError as error:
        errors = error.errors(include_url=False)[:_MOST_ERRORS]
        raise BadInput("\n".join(dict.fromkeys(_explain(model, each, source) for each in errors))) from None


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key; anything else in `over` replaces what `base` has."""
    result = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both else value
    return result


def _explain(model: type[BaseModel], error: Any, source: object) -> str:
    location = error["loc"]
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    if error["type"] == "extra_forbidden":
        name, valid = str(location[-1]), _keys_at(model, location[:-1])
        hint, place = nearest(name, valid), _proper_place(model, name)
        cause = f"unknown key; {place}" + f", or {hint}" * hint.endswith("?") if place else f"unknown key; {hint}"
    elif error["type"] == "tuple_type" and isinstance(error["input"], dict):
        cause = f"should be a list of tables: write [[{key}]]"
    elif error["type"] == "literal_error":
        valid = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        cause = f"unknown value {str(error['input'])[:60]!r}; {nearest(str(error['input']), valid)}"
    else:
        plain = {
            "missing": "is required",
            "tuple_type": "should be a list, in square brackets",
            "model_type": "should be a table",
            "dict_type": "should be a table",
            "string_type": "should be text, in quotes",
            "string_too_short": "should not be empty",
        }
        cause = plain.get(error["type"]) or re.sub("^(Value error,|Input|String) ", "", error["msg"])
    return f"{source}: {key[:200]}: {cause}" if key else f"{source}: {cause}"


def _proper_place(model: type[BaseModel], name: str) -> str:
    """A line that is added at the end of a TOML file lands in whichever table came last."""
    if name in _keys_at(model, ()):
        return "it belongs at the top of the file, before the first table"
    tables = [table for table in _keys_at(model, ()) if name in _keys_at(model, (table,))]
    return f"it belongs under {' or '.join(f'[{table}]' for table in tables)}" if tables else ""


def _keys_at(annotation: Any, location: tuple[int | str, ...]) -> list[str]:
    """The valid keys of the table at a location."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType, Annotated):
        return [key for each in arguments for key in _keys_at(each, location)]
    if origin is not None:
        return [key for each in arguments for key in _keys_at(each, location[1:])] if location else []
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return []
    fields = {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
    return _keys_at(fields.get(str(location[0])), location[1:]) if location else list(fields)
