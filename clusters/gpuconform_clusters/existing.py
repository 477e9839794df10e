"""The `existing` cluster: a named context of the user's kubeconfig, on which the implementation already runs."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gpuconform_clusters.api import Api, ApiError
from gpuconform_clusters.base import Cluster, Settings
from gpuconform_clusters.children import Workspace
from gpuconform_clusters.errors import StartError

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class Permission(NamedTuple):
    resource: str
    """As kubectl names it: `pods`, `pods/binding`, `leases.coordination.k8s.io`."""
    verbs: str
    namespace: str = ""


def connect(context: str, private: Path) -> Api:
    """Never falls back on the current context."""
    assert context
    api = Api(None, context, private=private)
    try:
        api.request("GET", "/apis")
    except ApiError as error:
        advice = " Log in, and check that its credential plugin works." if error.status in (401, 403) else ""
        raise StartError(f"The context {context} cannot be used: {error}.{advice}") from None
    return api


def need_permissions(api: Api, needed: Iterable[Permission]) -> None:
    """Lists all that are missing at once."""
    missing = []
    for each in needed:
        if verbs := [verb for verb in each.verbs.split() if not _is_allowed(api, each, verb)]:
            where = f" in namespace {each.namespace}" if each.namespace else ""
            missing.append(f"  {each.resource}{where}: {', '.join(verbs)}")
    if missing:
        raise StartError("\n".join(["Nothing was created, because the context's user lacks permissions:", *missing]))


def _is_allowed(api: Api, permission: Permission, verb: str) -> bool:
    name, _, subresource = permission.resource.partition("/")
    resource, _, group = name.partition(".")
    attributes = {"group": group, "resource": resource, "subresource": subresource, "namespace": permission.namespace}
    return bool(
        api.request("POST", _REVIEWS, {"spec": {"resourceAttributes": attributes | {"verb": verb}}})["status"][
            "allowed"
        ]
    )


class ExistingCluster(Cluster):
    name = "existing"
    has_controllers = True

    def __init__(self, workspace: Workspace, settings: Settings, context: str) -> None:
        super().__init__(workspace, settings)
        self.context = context
        self.is_guarded = False
        """An admission policy keeps other people's pods off the kit's nodes."""
        self.ca = workspace.folder / "no-ca"  # nothing is started here that would need it

    def start(self) -> None:
        self.api = connect(self.context, self.workspace.folder)

    def stop(self) -> None:
        """Each worker removes its own objects."""
