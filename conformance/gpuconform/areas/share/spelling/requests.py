"""How a pod asks for cards."""

import itertools
from decimal import Decimal
from typing import Any, Literal

from gpuconform.areas.common.templates import fill
from gpuconform.areas.share import dialect_tables as tables
from gpuconform.areas.share.cards import Ask, Request
from gpuconform.config.files import Model
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures.objects import annotations_of, merge_patch, name_of, quantity


def amount(value: str | None) -> int:
    return int(quantity(value)) if value else 0


class Requests(Model):
    resources: tables.Resources

    def units(self, mib: int) -> int:
        return mib // self.resources.unit_mib

    def spelt(self, mib: int) -> str:
        """As an amount of the resource for memory."""
        return f"{mib}Mi" if self.resources.in_bytes else str(self.units(mib))

    def mib(self, value: str | None) -> int:
        return amount(value) >> 20 if self.resources.in_bytes else amount(value) * self.resources.unit_mib

    def limits(self, ask: Ask) -> dict[str, str]:
        """A container's. Where they belong in annotations, `respelt` moves them there."""
        names = self.resources
        if not ask.cards:
            return {}
        counter = names.cards if ask.whole or names.shares_name_cards else names.share_cards if ask.cards > 1 else None
        limits, times = {} if counter is None else {counter: str(ask.cards)}, ask.cards if names.split else 1
        if ask.mib is not None:
            limits[names.memory] = self.spelt(ask.mib * times)
        elif not ask.whole:
            limits[names.percent] = str(Decimal(ask.percent * times) / (100 if names.as_fraction else 1))
        if "" in limits or (ask.mib or 0) % names.unit_mib:
            raise ValueError(f"this dialect cannot spell {ask}")
        return limits

    def containers(self, request: Request, template: Obj) -> dict[str, list[dict[str, Any]]]:
        """The `containers` and `initContainers` of a pod's spec: copies of the template, named c0, c1 and so on."""
        spec: dict[str, list[dict[str, Any]]] = {}
        for position, ask in enumerate(request):
            resources = template.get("resources", {})
            limits = {**resources.get("limits", {}), **self.limits(ask)}
            container = {**template, "name": f"c{position}", "resources": {**resources, "limits": limits}}
            if ask.kind == "sidecar":
                container["restartPolicy"] = "Always"
            spec.setdefault("containers" if ask.kind == "app" else "initContainers", []).append(container)
        return spec

    def respelt(self, pod: Obj) -> Obj:
        """A pod with `limits` in its containers, as its user would write it and a webhook would leave it."""
        names, spec = self.resources, pod["spec"]
        sharers = [each for each in _containers(pod) if self._ask(_limits(each), "app").is_share]
        if not sharers:
            return pod
        annotations = {key: tables.fill(value, {"pod": name_of(pod)}) for key, value in names.annotations.items()}
        changed = {each["name"]: each for each in sharers}
        if names.in_annotations:
            if sharers[1:] or not (names.container or sharers[0] is spec["containers"][0]):
                raise ValueError("this dialect has one share for a pod, that of its first container")
            moved = {key: value for key, value in _limits(sharers[0]).items() if key in self._annotated}
            annotations |= moved | (
                {} if sharers[0] is spec["containers"][0] else {names.container: sharers[0]["name"]}
            )
            changed[sharers[0]["name"]] = merge_patch(sharers[0], {"resources": {"limits": dict.fromkeys(moved)}})

        def respell(index: int, container: Obj) -> Obj:
            if container["name"] not in changed:
                return container
            env = [*container.get("env", ()), *fill(list(names.env), {"pod": name_of(pod), "index": str(index)})]
            return changed[container["name"]] | ({"env": env} if env else {})

        lists = spec.keys() & {"initContainers", "containers"}
        spec = spec | {key: list(itertools.starmap(respell, enumerate(spec[key]))) for key in lists}
        return merge_patch({**pod, "spec": spec}, {"metadata": {"annotations": annotations}})

    def request(self, pod: Obj) -> Request:
        spec, annotations = pod["spec"], annotations_of(pod) if self.resources.in_annotations else {}
        holder = annotations.get(self.resources.container, spec["containers"][0].get("name"))
        share = {key: value for key, value in annotations.items() if key in self._annotated}

        def ask(container: Obj, kind: Literal["app", "init", "sidecar"]) -> Ask:
            return self._ask(_limits(container) | (share if container.get("name") == holder else {}), kind)

        early = spec.get("initContainers", ())
        return (
            *(ask(each, "sidecar" if each.get("restartPolicy") == "Always" else "init") for each in early),
            *(ask(each, "app") for each in spec["containers"]),
        )

    @property
    def _annotated(self) -> tuple[str, ...]:
        return self.resources.memory, self.resources.percent, self.resources.share_cards

    def _ask(self, limits: Obj, kind: Literal["app", "init", "sidecar"]) -> Ask:
        names = self.resources
        cards, mib = amount(limits.get(names.cards)), self.mib(limits.get(names.memory))
        percent = int(quantity(limits.get(names.percent, 0)) * (100 if names.as_fraction else 1))
        count = (names.shares_name_cards and cards) or amount(limits.get(names.share_cards)) or 1
        parts = count if names.split else 1
        if mib:
            return Ask(mib // parts, count, kind)
        return Ask(None, cards or count, kind, percent // parts) if percent else Ask(None, cards, kind)


def _containers(pod: Obj) -> list[dict[str, Any]]:
    return [*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]]


def _limits(container: Obj) -> Obj:
    return dict(container.get("resources", {}).get("limits", {}))
