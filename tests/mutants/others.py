"""Bugs for the tests of the kit's commands and of the reference itself. They belong to no one requirement."""

import copy
import time

from gpuconform_reference.plugin.node import Node
from gpuconform_reference.plugin.units import Aliyun, Volcano
from gpuconform_reference.scheduler import fitting
from gpuconform_reference.scheduler.writer import Writer
from mutants import replaces


@replaces(fitting.fit)
def counts_no_gpus(original, cluster, pod, node, free):
    return original(cluster, pod, node, lambda name: float("inf") if "/" in name else free(name))


@replaces(Node.allocate)
def never_answers(original, self, resource, count):
    time.sleep(999)


@replaces(Volcano._grant)
def grants_the_first_card(original, self, cards, size):
    return original(self, self.cards[:1], size)


@replaces(Writer._bind)
def checks_the_lease_only_before_the_first_try(original, self, bind):
    self._client._before_write()
    unchecked = copy.copy(self._client)
    unchecked._before_write = lambda: None
    original(Writer(unchecked, self._name), bind)


@replaces(Aliyun._publish_health)
def deletes_the_config_map_when_no_card_has_failed(original, self, client, node, failed):
    if failed:
        original(self, client, node, failed)
    else:
        client.delete(f"/api/v1/namespaces/kube-system/configmaps/unhealthy-gpu-{node['metadata']['name']}", {})


@replaces(Aliyun._publish_health)
def patches_the_config_map_with_no_resource_version(original, self, client, node, failed):
    def patch(path, body):
        body["metadata"].pop("resourceVersion")
        return client.patch(path, body)

    careless = copy.copy(client)
    careless.patch = patch
    original(self, careless, node, failed)
