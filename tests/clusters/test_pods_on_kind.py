"""What the kit makes of a vendor's pods on kind, as far as that needs no cluster."""

import copy

import pytest

from gpuconform_clusters.errors import StartError
from gpuconform_clusters.images import account_for, of_an_earlier_build, prefer_loaded_images
from gpuconform_fixtures.real.plugin_pod import for_node

DIGESTS = {
    "registry.example/acme/scheduler:abc": "sha256:new",
    "sha256:id-of-new": "sha256:new",
    "registry.example/acme/scheduler:v1": "sha256:published",
    "registry.example/library/helper:latest": "sha256:helper",
}


def running(image, image_id="sha256:some", name="pod", **metadata):
    return {
        "metadata": {"namespace": "acme", "name": name, "uid": name, **metadata},
        "spec": {"containers": [{"name": "main", "image": image}]},
        "status": {"phase": "Running", "containerStatuses": [{"name": "main", "image": image, "imageID": image_id}]},
    }


def notes(loaded, pod, *others):
    return account_for(loaded, DIGESTS, {"scheduler": [pod]}, [pod, *others])


@pytest.mark.parametrize("loaded", ["acme/scheduler:abc", "registry.example/acme/scheduler:abc"])
@pytest.mark.parametrize("image", ["registry.example/acme/scheduler:abc", "sha256:id-of-new"])
def test_a_loaded_image_is_known_by_any_of_its_names(loaded, image):
    told = f"The scheduler's container main runs {image} (sha256:some), which the kit loaded."
    assert notes([loaded], running(image)) == [told]


def test_another_tag_of_a_loaded_image_gives_no_verdict():
    with pytest.raises(
        StartError, match=r"runs registry.example/acme/scheduler:v1 .*but acme/scheduler:abc was loaded"
    ):
        notes(["acme/scheduler:abc"], running("registry.example/acme/scheduler:v1"))


def test_a_loaded_image_has_to_run_somewhere():
    role = running("registry.example/acme/scheduler:v1")
    with pytest.raises(StartError, match="No pod runs helper"):
        notes(["helper"], role)
    assert notes(["helper"], role, running("registry.example/library/helper:latest"))[0].endswith("did not load.")
    assert notes([], role)[0].endswith("did not load.")


def test_a_pod_of_no_role_is_named_if_it_runs_any_tag_of_a_loaded_image():
    new, published = (f"registry.example/acme/scheduler:{tag}" for tag in ("abc", "v1"))
    others = running(new, name="hook"), running(published, name="old"), running("etcd:3", name="etcd")
    assert notes([new], running(new), *others)[1:] == [
        f"Pod acme/hook's container main runs {new} (sha256:some), which the kit loaded.",
        f"Pod acme/old's container main runs {published} (sha256:some), which the kit did not load.",
    ]


def test_only_an_owned_pod_that_names_a_loaded_image_is_of_an_earlier_build():
    image, owned = "registry.example/acme/scheduler:abc", {"ownerReferences": [{}]}
    old = running(image, "sha256:id-of-old", **owned)
    rest = running(image, "sha256:id-of-new", **owned), running(image, "sha256:id-of-old"), running("etcd:3", **owned)
    assert list(of_an_earlier_build([image], DIGESTS, [old, *rest, running(image, "import@sha256:new", **owned)])) == [
        old
    ]


def test_only_the_policy_always_is_changed():
    policies = [{"imagePullPolicy": each} for each in ("Always", "Never", "IfNotPresent")]
    pod = {"spec": {"initContainers": copy.deepcopy(policies), "containers": policies}}
    prefer_loaded_images(pod)
    for containers in pod["spec"].values():
        assert [each["imagePullPolicy"] for each in containers] == ["IfNotPresent", "Never", "IfNotPresent"]


@pytest.mark.parametrize(
    ("host", "mount", "place"),
    [
        ("/var/lib/kubelet/device-plugins/", {"mountPath": "/plugins/"}, "/plugins"),
        ("/var/lib/kubelet", {"mountPath": "/kubelet"}, "/kubelet/device-plugins"),
        ("/var/lib/kubelet", {"mountPath": "/plugins", "subPath": "device-plugins"}, "/plugins"),
        ("/", {"mountPath": "/host"}, "/host/var/lib/kubelet/device-plugins"),
        ("/var/lib/kubelet/pod-resources", {"mountPath": "/resources"}, None),
    ],
)
def test_a_plugins_copy_finds_the_simulated_node_however_it_mounts_the_kubelets_folder(host, mount, place):
    env = [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}]
    container = {"env": env, "volumeMounts": [{"name": "host", **mount}]}
    pod = {"spec": {"containers": [container], "volumes": [{"name": "host", "hostPath": {"path": host}}]}}
    for_node(pod, "simulated", {"/var/lib/kubelet/device-plugins": "/shared/k"}, "/shared/nvml")
    sources = {each["name"]: each["hostPath"]["path"] for each in pod["spec"]["volumes"]}
    found = {sources[each["name"]]: each["mountPath"] for each in container["volumeMounts"]}
    assert (found.get("/shared/k"), found["/shared/nvml"]) == (place, "/etc/gpuconform/nvml")
    assert len({each.rstrip("/") for each in found.values()}) == len(container["volumeMounts"])
    assert env == [{"name": "NODE", "value": "simulated"}]


@pytest.mark.parametrize(
    ("host", "source"),
    [
        ("/var/lib/kubelet/plugins/acme.example", "/shared/k/plugins/acme.example"),
        ("/run/cdi", "/shared/cdi"),
        ("/var/lib/kubelet-other", "/var/lib/kubelet-other"),
    ],
)
def test_a_drivers_copy_gets_the_simulated_nodes_part_of_a_folder(host, source):
    container = {"volumeMounts": [{"name": "host", "mountPath": "/place"}]}
    pod = {"spec": {"containers": [container], "volumes": [{"name": "host", "hostPath": {"path": host}}]}}
    for_node(pod, "simulated", {"/var/lib/kubelet": "/shared/k", "/var/run/cdi": "/shared/cdi"}, None)
    sources = {each["name"]: each["hostPath"]["path"] for each in pod["spec"]["volumes"]}
    (mount,) = container["volumeMounts"]
    assert (mount["mountPath"], f"{sources[mount['name']]}/{mount.get('subPath', '')}".rstrip("/")) == (
        "/place",
        source,
    )
