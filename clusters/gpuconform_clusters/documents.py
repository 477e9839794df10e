"""Reads text and YAML as people really save them, and refuses what is past the limits of size and nesting."""

import contextlib
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from gpuconform_clusters.errors import BadInput

MAX_MANIFEST_BYTES = 16 << 20
MAX_DEPTH = 100
MAX_VALUES = 1_000_000  # counted with every alias expanded
_SETTINGS_GROUP = re.compile(r"(^|\.)config\.k8s\.io$|^kubeadm\.k8s\.io$")
_SETTINGS_KINDS = ("Configuration", "Config", "Policy", "Args")
_HINTS = {
    r"^ *\t": "indent with spaces, not tabs",
    "[\u00a0\u200b\ufeff]": "there is an invisible character, such as a no-break space",
    "^```": "remove the code fence that was copied with the text",
    r"\{\{": "if this is a Helm template, render it first",
}


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Gives only what JSON can hold. Keys, dates, `=` and `12:30` stay the strings that Kubernetes takes them for."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[str, Any]:
        mapping = super().construct_mapping(node, deep)
        return {key if isinstance(key, str) else json.dumps(key): value for key, value in mapping.items()}

    def construct_number(self, node: yaml.ScalarNode) -> object:
        if ":" in node.value:
            return node.value
        number = self.construct_yaml_int(node) if node.tag.endswith("int") else self.construct_yaml_float(node)
        if not abs(number) < (2**63 if isinstance(number, int) else float("inf")):
            raise yaml.MarkedYAMLError(problem="a number is out of range", problem_mark=node.start_mark)
        return number


for _tag in ("timestamp", "value", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: loader.construct_scalar(node))
for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:set", _Loader.construct_undefined)


def read_text(path: Path, limit: int) -> str:
    """The file's text with no byte-order mark and with plain line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: cannot be read: {getattr(error, 'strerror', error)}") from None
    if len(data) > limit:
        raise BadInput(f"{path}: is larger than the limit of {limit >> 20} MiB")
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}: line {line} is not UTF-8 text. Save the file as UTF-8") from None


def parse_objects(text: str, source: Path, skipped: list[str] | None = None) -> list[dict[str, Any]]:
    """The Kubernetes objects in a YAML or JSON text. Empty documents are dropped and a `List` is unpacked.

    A document that is something else is an error, or is named in `skipped`.
    """
    try:
        text = _as_yaml(text)
        _check_limits(text, source)
        documents = list(yaml.load_all(text, _Loader))
    except (yaml.YAMLError, ValueError, LookupError, TypeError) as error:  # the last two for a tag on a wrong value
        if "nesting depth" in str(error):  # a newer libyaml looks ahead, and meets a limit of its own first
            raise _too_deep(source) from None
        mark = getattr(error, "problem_mark", None)
        where = f"line {mark.line + 1}: " if mark else ""
        hint = _hint(text, mark.line) if mark else ""
        raise BadInput(f"{source}: {where}bad YAML: {getattr(error, 'problem', error)}{hint}") from None
    objects: list[dict[str, Any]] = []
    for n, document in enumerate(documents, 1):
        if not (what := _what_else(document)):
            objects += _unpack(document, f"{source}: document {n}")
        elif skipped is None:
            raise BadInput(f"{source}: document {n}: is not a Kubernetes object, but {what}")
        else:
            skipped.append(f"{source.name} ({what})")
    return objects


def _what_else(document: object) -> str:
    """Nothing for an object of the API, nor for what was meant to be one."""
    if not isinstance(document, dict):
        return "" if document is None else "a list" if isinstance(document, list) else "plain text"
    kind, group = str(document.get("kind") or "")[:60], str(document.get("apiVersion")).partition("/")[0]
    if group == "kind.x-k8s.io":
        return "the configuration of a kind cluster"
    if kind and (_SETTINGS_GROUP.search(group) or (kind.endswith(_SETTINGS_KINDS) and "metadata" not in document)):
        return f"a {kind}, which is a program's own file"
    if not document or kind or "metadata" in document:
        return ""
    return f"a file with the keys {', '.join(str(key)[:30] for key in list(document)[:3])}, and no `kind`"


def _hint(text: str, number: int) -> str:
    """For mistakes that are hard to see. The parser often notices them a line late."""
    near = "\n".join(text.split("\n")[max(number - 1, 0) : number + 1])
    return next((f"; {hint}" for pattern, hint in _HINTS.items() if re.search(pattern, near, re.MULTILINE)), "")


def _as_yaml(text: str) -> str:
    """YAML 1.1 misreads some JSON: it takes `1e3` for text, and refuses an escaped emoji."""
    if text.count(",") > MAX_VALUES:  # converting it would only delay its refusal
        return text
    with contextlib.suppress(ValueError, RecursionError):
        return str(yaml.dump(json.loads(text), Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), sort_keys=False))
    return text


def _unpack(document: object, where: str) -> Iterator[dict[str, Any]]:
    if document is None or document == {}:
        return
    if not isinstance(document, dict):
        raise BadInput(f"{where}: is not a Kubernetes object")
    kind = str(document.get("kind"))
    is_list = kind == "List" or (kind.endswith("List") and "items" in document)  # an AllowList is an ordinary object
    if is_list and isinstance(document.get("items"), list | None):
        for item in document.get("items") or []:
            yield from _unpack(item, where)
        return
    metadata = document.get("metadata")
    name = metadata.get("name") if isinstance(metadata, dict) else None
    needed = {"apiVersion": document.get("apiVersion"), "kind": document.get("kind"), "metadata.name": name}
    for key, value in needed.items():
        if not isinstance(value, str) or not value:
            raise BadInput(f"{where}: {key}: is missing or is not text")
    yield document


def _too_deep(source: Path) -> BadInput:
    return BadInput(f"{source}: is nested deeper than the limit of {MAX_DEPTH} levels")


def _check_limits(text: str, source: Path) -> None:
    """Measures the parser's events, so that nothing huge or deep is ever built."""
    anchors: dict[str, tuple[int, int]] = {}  # values and depth below each anchor
    stack: list[list[Any]] = []  # anchor, values at the start, depth below
    values = 0
    for event in yaml.parse(text, _Loader):
        size, depth = 0, 0
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append([event.anchor, values, 0])
            size = 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start, below = stack.pop()
            depth = below + 1
            if anchor:
                anchors[anchor] = (values - start, depth)
        elif isinstance(event, yaml.ScalarEvent):
            size = 1 + len(event.value) // 64
            if event.anchor:
                anchors[event.anchor] = (size, 0)
        elif isinstance(event, yaml.AliasEvent):
            if any(event.anchor == frame[0] for frame in stack):
                raise BadInput(f"{source}: the alias *{event.anchor} contains itself")
            size, depth = anchors.get(event.anchor or "", (1, 0))
        values += size
        if stack:
            stack[-1][2] = max(stack[-1][2], depth)
        if len(stack) + depth > MAX_DEPTH:
            raise _too_deep(source)
        if values > MAX_VALUES:
            raise BadInput(f"{source}: has more than the limit of {MAX_VALUES:,} values once aliases are expanded")
