"""Leads pods on kind to the fault proxy, in place of the API server.

A client in a pod takes the server's address from two variables, and trusts the cluster's authority. Each container gets
a host name of its own, which tells the proxy who calls. The pod's own token is passed on, so its rights stay the same.
"""

import functools
import threading

from gpuconform_clusters.base import Caller, Doorway
from gpuconform_clusters.kind import KindCluster
from gpuconform_clusters.kinds import NODE, Obj
from gpuconform_clusters.pki import make_tls, read_authority

_DOMAIN = "callers.gpuconform.invalid"
_PORT = "16443"
_HOST_VARIABLE, _PORT_VARIABLE = "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"


class Detour:
    def __init__(self, cluster: KindCluster) -> None:
        self._cluster = cluster
        self._hosts: dict[Caller, str] = {}
        self._lock = threading.Lock()

    def open(self) -> Doorway:
        cluster, read = self._cluster, self._cluster.control_plane.read
        authority = read_authority(read("/etc/kubernetes/pki/ca.crt"), read("/etc/kubernetes/pki/ca.key"))
        cluster.worker.relay(f"{self._address}:{_PORT}", "proxy")
        return Doorway(
            make_tls(cluster.workspace.folder / "proxy", [f"*.{_DOMAIN}"], authority), cluster.shared / "proxy"
        )

    def lead(self, pod: Obj, callers: dict[str, Caller]) -> None:
        """Only these containers, by name. The pod may be a copy of one that was led here."""
        spec = pod["spec"]
        aliases = [
            each for each in spec.get("hostAliases", ()) if not "".join(each.get("hostnames", ())).endswith(_DOMAIN)
        ]
        with self._lock:
            hosts = {
                name: self._hosts.setdefault(each, f"c{len(self._hosts)}.{_DOMAIN}") for name, each in callers.items()
            }
        if hosts or aliases != spec.get("hostAliases", []):
            spec["hostAliases"] = aliases + [{"ip": self._address, "hostnames": list(hosts.values())}] * bool(hosts)
        for container in spec["containers"]:
            env, host = container.get("env", []), hosts.get(container["name"])
            if host or any(each.get("value", "").endswith(_DOMAIN) for each in env):
                ours = [{"name": _HOST_VARIABLE, "value": host}, {"name": _PORT_VARIABLE, "value": _PORT}] * bool(host)
                container["env"] = [each for each in env if each["name"] not in (_HOST_VARIABLE, _PORT_VARIABLE)] + ours

    def caller_at(self, host: str) -> Caller | None:
        with self._lock:
            return next((caller for caller, own in self._hosts.items() if host == f"{own}:{_PORT}"), None)

    @functools.cached_property
    def _address(self) -> str:
        """The worker's, in kind's own network."""
        addresses = self._cluster.api.request("GET", NODE.path(self._cluster.worker.name))["status"]["addresses"]
        return str(next(each["address"] for each in addresses if each["type"] == "InternalIP"))
