"""DRA drivers that are unlike the reference, and break no rule."""

import collections

import grpc

from gpuconform_reference.driver import slices
from gpuconform_reference.driver.claims import Claims
from gpuconform_reference.driver.files import CdiFiles
from gpuconform_reference.driver.server import Server
from mutants import replaces

READS = collections.Counter()


@replaces(Server.NodePrepareResources)
def fails_the_whole_call(original, self, request, context):
    answer = original(self, request, context)
    if errors := [each.error for each in answer.claims.values() if each.error]:
        context.abort(grpc.StatusCode.INTERNAL, errors[0])
    return answer


@replaces(Claims.read)
def sees_a_claim_only_at_the_second_call(original, self, asked):
    READS[asked.uid] += 1
    return original(self, asked) if READS[asked.uid] > 1 else None


@replaces(Server.GetInfo)
def has_only_the_older_version(original, self, request, context):
    info = original(self, request, context)
    info.supported_versions[:] = ["v1beta1.DRAPlugin"]
    return info


@replaces(slices.devices_of)
def publishes_no_attributes(original, cards):
    return [{"name": each["name"]} for each in original(cards)]


@replaces(CdiFiles.edits)
def has_a_variable_of_its_own(original, self, card):
    return {"env": [f"ACME_CARD={card.uuid}"]}
