"""Aliyun's health ConfigMap, which the plugin shares with administrators, against a real API server.

This is no requirement, because the dialect does not say which entries a plugin may take back.
"""

import contextlib
import uuid

import pytest

from gpuconform_reference import kube
from gpuconform_reference.plugin.cards import Card
from gpuconform_reference.plugin.units import Aliyun
from mutants import others

CARDS = [Card(index, f"GPU-{index}", 16384, "Fake") for index in range(4)]


class HealthMap:
    def __init__(self, cluster):
        self.config = kube.load_config(str(cluster.kubeconfig))
        self.client = kube.Client(self.config)
        name, count = str(uuid.uuid4()), {Aliyun.count: str(len(CARDS))}
        self.node = {"metadata": {"name": name, "uid": name}, "status": {"capacity": count, "allocatable": count}}
        self.path = f"/api/v1/namespaces/kube-system/configmaps/unhealthy-gpu-{name}"

    def start_plugin(self, *failed, before_write=lambda: None):
        """A plugin that has just started publishes these failed cards, and tries again after a conflict."""
        plugin, client = Aliyun(CARDS, 1024), kube.Client(self.config, before_write)
        with contextlib.suppress(kube.ApiError):
            plugin.publish(client, self.node, frozenset(failed))
        plugin.publish(client, self.node, frozenset(failed))

    def administrator_writes(self, entries):
        self.client.patch(self.path, {"data": {"gpus": entries}})

    @property
    def entries(self):
        return (self.client.find(self.path) or {}).get("data", {}).get("gpus")


@pytest.fixture
def health(cluster):
    health = HealthMap(cluster)
    yield health
    health.client.delete(health.path, {})


def entries_after_a_restart(health):
    health.start_plugin(0)
    health.administrator_writes("0,2")
    health.start_plugin()
    return health.entries


def entries_after_a_race(health):
    """The administrator's write lands between the plugin's read and its patch."""
    health.start_plugin(0)
    rival = iter(["0,2"])
    health.start_plugin(0, 1, before_write=lambda: [health.administrator_writes(entries) for entries in rival])
    return health.entries


def test_a_restart_takes_back_only_the_plugins_own_entries(health):
    assert entries_after_a_restart(health) == "2"


def test_an_entry_that_is_written_during_the_plugins_update_is_kept(health):
    assert entries_after_a_race(health) == "0,1,2"


def test_a_card_that_an_administrator_listed_first_stays_listed(health):
    health.start_plugin(0)
    health.administrator_writes("0,2")
    health.start_plugin(2)
    health.start_plugin()
    assert health.entries == "2"


def test_no_empty_list_is_left_and_none_is_made(health):
    health.start_plugin()
    assert health.client.find(health.path) is None
    health.start_plugin(0)
    health.start_plugin()
    assert health.entries is None


@pytest.mark.parametrize(
    ("bug", "story", "entries"),
    [
        (others.deletes_the_config_map_when_no_card_has_failed, entries_after_a_restart, None),
        (others.patches_the_config_map_with_no_resource_version, entries_after_a_race, "0,1"),
    ],
    ids=["deletes", "patches-blindly"],
)
def test_a_broken_plugin_loses_the_administrators_entry(health, monkeypatch, bug, story, entries):
    bug.install(monkeypatch.setattr)
    assert story(health) == entries
