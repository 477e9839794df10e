"""The roles whose program runs once for each node. The scenario that makes the node starts it, and nothing else."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

PLUGIN = "device-plugin"
DRIVER = "dra-driver"
PLUGIN_SOCKETS = "/var/lib/kubelet/device-plugins"
KUBELET, STATIC_CDI, DYNAMIC_CDI = "/var/lib/kubelet", "/etc/cdi", "/var/run/cdi"
NODE_PLACEHOLDERS = ("node", "driver-root")
"""What each such program may name, beside its folders."""


@dataclass(frozen=True)
class NodeRole:
    title: str
    folders: Mapping[str, str]
    """The folders of a real node that the program must have to itself, each with its placeholder if it has one."""

    def needs_mounts(self, words: Iterable[str]) -> bool:
        """Whether a program with this command and environment may use one of the real paths."""
        text = " ".join(words)
        return any(f"{{{name}}}" not in text for name in filter(None, self.folders.values()))

    @property
    def placeholders(self) -> list[str]:
        return [*NODE_PLACEHOLDERS, *filter(None, self.folders.values())]

    @property
    def advice(self) -> str:
        return " and ".join(f"{{{name}}}" for name in filter(None, self.folders.values()))


NODE_ROLES = {
    PLUGIN: NodeRole("device plugin", {PLUGIN_SOCKETS: "kubelet-dir"}),
    DRIVER: NodeRole("DRA driver", {KUBELET: "kubelet-dir", STATIC_CDI: "", DYNAMIC_CDI: "cdi-dir"}),
}


def title_of(role: str) -> str:
    return NODE_ROLES[role].title if role in NODE_ROLES else role.replace("-", " ")
