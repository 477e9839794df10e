"""On `local`, no pod is behind a Service. A call through one goes to a process, or its caller is left out."""

import copy
from collections.abc import Callable, Iterable, Mapping
from urllib.parse import urlsplit

from gpuconform_clusters.api import Api, ignoring
from gpuconform_clusters.kinds import API_SERVICE, CRD, NAMESPACE, SERVICE, WEBHOOK_KINDS, Kind, Obj

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_MOST_NAMED = 4


def hosts_of(services: Iterable[str]) -> list[str]:
    """The names that a certificate needs for each `NAMESPACE/NAME`."""
    return [f"{name}.{namespace}.svc" for namespace, _, name in (each.partition("/") for each in services)]


class Routes:
    def __init__(self, api: Api, ports: Mapping[str, int], ca_bundle: Callable[[], str]) -> None:
        """`ports` are on loopback, by `NAMESPACE/NAME` of a Service."""
        self._api = api
        self._ports = ports
        self._ca_bundle = ca_bundle
        self._used: set[str] = set()
        self._left_out: dict[str, dict[str, None]] = {}

    @property
    def notes(self) -> list[str]:
        notes = []
        for address, callers in self._left_out.items():
            more = len(callers) - _MOST_NAMED
            named = ", ".join(list(callers)[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
            if "://" in address:
                notes.append(f"Left out, since `local` calls nothing off loopback, such as {address}: {named}.")
            else:
                notes.append(f'Left out, since no process has "{address}" among its `services`: {named}.')
        return notes

    def adapted(self, obj: Obj) -> Obj | None:
        """The object as `local` can use it, if at all. One that is malformed is left for the API server to refuse."""
        try:
            return self._adapted(copy.deepcopy(obj)) if obj["kind"] in _KINDS else obj
        except (LookupError, TypeError, AttributeError, ValueError):
            return obj

    def adapt_installed(self, kinds: Iterable[Kind] = (*WEBHOOK_KINDS, API_SERVICE, CRD)) -> None:
        """For what Helm, a command or a process has installed."""
        for obj in (obj for kind in kinds for obj in list(self._api.items(kind))):
            if (adapted := self.adapted(obj)) is None:
                self._api.delete(obj)
            elif adapted != obj:
                part = "webhooks" if "webhooks" in obj else "spec"
                patch = [{"op": "replace", "path": f"/{part}", "value": adapted[part]}]
                with ignoring(404):
                    self._api.patch(obj, patch, content_type="application/json-patch+json")

    def _adapted(self, obj: Obj) -> Obj | None:
        name = obj["metadata"]["name"]
        if obj["kind"] == API_SERVICE.kind:
            return obj if self._route_api(obj["spec"], f"APIService {name}") else None
        if obj["kind"] == CRD.kind:
            webhook = (obj["spec"].get("conversion") or {}).get("webhook")
            if webhook and not self._route(webhook, f"the conversion of {name}"):
                obj["spec"]["conversion"] = {"strategy": "None"}
        elif obj.get("webhooks"):
            obj["webhooks"] = [each for each in obj["webhooks"] if self._route(each, f"webhook {each['name']}")]
        return obj

    def _route(self, webhook: Obj, what: str) -> bool:
        config = webhook["clientConfig"]
        if not (service := config.get("service")):
            url = urlsplit(config["url"])
            return url.hostname in _LOOPBACK or self._leave_out(f"{url.scheme}://{url.hostname}", what)
        if port := self._port_of(service, what):
            url_text = f"https://127.0.0.1:{port}{service.get('path') or ''}"
            webhook["clientConfig"] = {"url": url_text, "caBundle": self._ca_bundle()}
        return bool(port)

    def _route_api(self, spec: Obj, what: str) -> bool:
        """It takes no URL, so its Service becomes another name for loopback."""
        if not (service := spec.get("service")):
            return True
        if port := self._port_of(service, what):
            spec |= {"service": service | {"port": port}, "caBundle": self._ca_bundle(), "insecureSkipTLSVerify": False}
            self._used.add(f"{service['namespace']}/{service['name']}")
        return bool(port)

    def point_services_at_loopback(self) -> None:
        """Those of the APIServices so far. Call it when the manifests, which may have them too, are applied."""
        for namespace, _, name in (each.partition("/") for each in self._used):
            alias = SERVICE.new(name, namespace, spec={"type": "ExternalName", "externalName": "localhost"})
            self._api.delete(alias)
            with ignoring(409):
                self._api.create(NAMESPACE.new(namespace))
            self._api.create(alias)

    def _port_of(self, service: Obj, what: str) -> int:
        key = f"{service['namespace']}/{service['name']}"
        return self._ports.get(key) or self._leave_out(key, what)

    def _leave_out(self, address: str, what: str) -> bool:
        self._left_out.setdefault(address, {})[what] = None
        return False


_KINDS = {each.kind for each in (*WEBHOOK_KINDS, API_SERVICE, CRD)}
