"""What the tests of `--cluster existing` share."""

import base64
import json
import os

from gpuconform_clusters.leftovers import _discover

TARGET = """
name = "installed"
scheduler-name = "gpuconform-reference"
[gang]
dialect = "volcano"
features = ["preemption", "atomic-preemption", "reclaim"]
[timing]
deadline = "2m"
"""
RUN = ("run", "t.toml", "--cluster=existing", "--context=staging")
GPUS = {"cpu": "8", "pods": "100", "nvidia.com/gpu": "4"}


def write_kubeconfig(cluster, folder, token):
    """The current context leads nowhere, and the named one has a credential plugin."""
    version = "client.authentication.k8s.io/v1"
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}})
    ca = base64.b64encode(cluster.ca.read_bytes()).decode()
    config = {
        "clusters": [{"name": "c", "cluster": {"server": cluster.api.server, "certificate-authority-data": ca}}],
        "users": [{"name": "u", "user": {"exec": {"apiVersion": version, "command": "echo", "args": [credential]}}}],
        "contexts": [{"name": "staging", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "production",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    (folder / "t.toml").write_text(TARGET)
    return {**os.environ, "KUBECONFIG": str(folder / "kubeconfig")}


def token_of(cluster):
    return json.loads(cluster.kubeconfig.read_text())["users"][0]["user"]["token"]


def everything(api, **query):
    kinds = [each for each in _discover(api)[0] if each.kind not in ("Event", "Lease", "ComponentStatus")]
    return {
        (kind.key, obj["metadata"].get("namespace"), obj["metadata"]["name"]): obj["metadata"]["resourceVersion"]
        for kind in kinds
        for obj in api.items(kind, **query)
    }
