"""Kinds of Kubernetes objects, and the built-in ones that the kit uses."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

Obj = dict[str, Any]
"""A Kubernetes object, as the API server's JSON has it."""

RUN_LABEL = "gpuconform.io/run"
"""On everything that the kit creates."""
RUN_NAME = re.compile(r"gc-[0-9a-f]{6}")
"""A run's id. The names of its nodes and namespaces begin with it."""


@dataclass(frozen=True)
class Kind:
    api_version: str
    kind: str
    plural: str
    namespaced: bool = True

    @cached_property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @cached_property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    @cached_property
    def key(self) -> str:
        """The name in a history, and of a CRD: `pods`, `podgroups.scheduling.volcano.sh`."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    def path(self, name: str = "", namespace: str = "", subresource: str = "") -> str:
        scope = f"namespaces/{quote(namespace, safe='')}" if namespace and self.namespaced else ""
        parts = (api_path(self.api_version), scope, self.plural, quote(name, safe=":"), subresource)
        return "/".join(part for part in parts if part)

    def new(self, name: str, namespace: str = "", **fields: Any) -> Obj:
        """An object of this kind. `labels` and `annotations` go into its metadata."""
        metadata = {"name": name} | ({"namespace": namespace} if namespace and self.namespaced else {})
        metadata |= {key: fields.pop(key) for key in ("labels", "annotations") if key in fields}
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata, **fields}


def api_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


POD = Kind("v1", "Pod", "pods")
NODE = Kind("v1", "Node", "nodes", namespaced=False)
NAMESPACE = Kind("v1", "Namespace", "namespaces", namespaced=False)
EVENT = Kind("v1", "Event", "events")
CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
VOLUME_CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass", "storageclasses", namespaced=False)
CSI_NODE = Kind("storage.k8s.io/v1", "CSINode", "csinodes", namespaced=False)
DAEMON_SET = Kind("apps/v1", "DaemonSet", "daemonsets")
RUNTIME_CLASS = Kind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", namespaced=False)
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)
CLUSTER_ROLE_BINDING = Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings", False)
CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)
POLICY = Kind("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", False)
POLICY_BINDING = Kind(POLICY.api_version, f"{POLICY.kind}Binding", "validatingadmissionpolicybindings", False)
SERVICE = Kind("v1", "Service", "services")
API_SERVICE = Kind("apiregistration.k8s.io/v1", "APIService", "apiservices", namespaced=False)
WEBHOOK_KINDS = (
    Kind(POLICY.api_version, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", namespaced=False),
    Kind(POLICY.api_version, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", namespaced=False),
)
