"""Reported bugs in device plugins."""

import os
from contextlib import suppress

import pynvml

from gpuconform_reference.fields import annotations
from gpuconform_reference.kube import ApiError
from gpuconform_reference.plugin import handshake
from gpuconform_reference.plugin.handshake import Refusal
from gpuconform_reference.plugin.node import Node
from gpuconform_reference.plugin.server import Server
from gpuconform_reference.plugin.units import Units
from mutants import HAMI, replaces
from reported import PLUGIN, reported


@reported("Project-HAMi/volcano-vgpu-device-plugin@8edd6cc", role=PLUGIN, target=HAMI)
@replaces(handshake.match)
def crashes_on_a_call_with_no_decided_pod(original, handshakes, *rest, **keywords):
    """The plugin crashes on an Allocate call when no pod with a decision is waiting on its node."""
    try:
        return original(handshakes, *rest, **keywords)
    except Refusal:
        if not any(each.waiting and each.decided for each in handshakes):
            os._exit(2)
        raise


def _minor(card):
    try:
        return pynvml.nvmlDeviceGetMinorNumber(pynvml.nvmlDeviceGetHandleByUUID(card.uuid))
    except pynvml.NVMLError:
        return card.index


@reported("Project-HAMi/volcano-vgpu-device-plugin@93f591c", role=PLUGIN)
@replaces(Units._decided_cards)
def knows_cards_by_their_device_files_number(original, dialect, pod):
    """Where the device files are not numbered from 0 without gaps, a pod that is given a sound card is refused."""
    cards = original(dialect, pod)
    return cards if {card.index for card in cards} <= set(map(_minor, dialect.cards)) else []


@reported("Project-HAMi/HAMi@3616313c", role=PLUGIN, target=HAMI)
@replaces(Server.Allocate)
def answers_every_container_of_a_call_like_the_first(original, server, request, context):
    """When one Allocate call covers several containers, each gets the first one's cards and limits."""
    response = original(server, request, context)
    for later in response.container_responses[1:]:
        later.CopyFrom(response.container_responses[0])
    return response


def _unlock_whoever_holds_it(node):
    path, key = f"/api/v1/nodes/{node._name}", node._dialect.lock
    with suppress(ApiError):
        current = node._client.get(path)
        if key in annotations(current):
            change = {"resourceVersion": current["metadata"]["resourceVersion"], "annotations": {key: None}}
            node._client.patch(path, {"metadata": change})


@replaces(Node._record)
def unlocks_after_any_last_grant(original, node, served):
    original(node, served)
    if len(served.remaining) == 1:
        _unlock_whoever_holds_it(node)


@reported("Project-HAMi/HAMi@10c03c34", role=PLUGIN, target=HAMI, also=[unlocks_after_any_last_grant])
@replaces(Node.allocate)
def releases_the_lock_of_another_pod(original, node, *rest):
    """The end of one pod's handshake, granted or refused, removes the node lock that another pod holds."""
    try:
        return original(node, *rest)
    except Refusal:
        _unlock_whoever_holds_it(node)
        raise
