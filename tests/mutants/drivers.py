"""DRA drivers that the kubelet cannot use, that give out the wrong card, or that forget what they have given."""

import collections
import os
import threading
import uuid

import grpc

from gpuconform_reference.driver import cards
from gpuconform_reference.driver.cards import DRIVER, Card
from gpuconform_reference.driver.claims import Claims, Refusal
from gpuconform_reference.driver.files import CdiFiles, Checkpoint
from gpuconform_reference.driver.server import Server
from gpuconform_reference.driver.slices import Publisher
from gpuconform_reference.grpc_api import dra_beta_pb2_grpc
from gpuconform_reference.grpc_api import dra_pb2 as pb
from mutants import DRA, mutant, replaces

ASKED, PUBLISHED, USES, CALL = set(), set(), collections.Counter(), threading.local()

# Registration


@mutant("PREP-01", neighbour="PREP-02", target=DRA)
@replaces(Server.GetInfo)
def refuses_to_be_registered_twice(original, self, request, context):
    if self in ASKED:
        context.abort(grpc.StatusCode.ALREADY_EXISTS, "already registered")
    ASKED.add(self)
    return original(self, request, context)


@mutant("PREP-01", neighbour="PREP-02", target=DRA)
@replaces(Server.add_services)
def names_both_versions_and_serves_the_older(original, self, server):
    dra_beta_pb2_grpc.add_DRAPluginServicer_to_server(self, server)


@mutant("PREP-01", neighbour="PREP-02", target=DRA)
@replaces(Server.GetInfo)
def names_its_endpoint_as_a_device_plugin_does(original, self, request, context):
    info = original(self, request, context)
    info.endpoint = self._endpoint.name
    return info


@mutant("PREP-01", neighbour="PREP-02", target=DRA)
@replaces(Server.GetInfo)
def registers_under_the_name_of_its_program(original, self, request, context):
    info = original(self, request, context)
    info.name = "gpuconform-reference"
    return info


# Slices


@mutant("PREP-02", neighbour="PREP-08", target=DRA)
@replaces(Publisher.spec)
def counts_devices_for_slices(original, self, generation):
    spec = original(self, generation)
    spec["pool"]["resourceSliceCount"] = len(spec["devices"])
    return spec


@mutant("PREP-02", neighbour="PREP-08", target=DRA)
@replaces(Publisher.spec)
def offers_its_cards_to_every_node(original, self, generation):
    spec = original(self, generation)
    del spec["nodeName"]
    return spec | {"allNodes": True}


@mutant("PREP-02", neighbour="PREP-08", target=DRA, cases=("deleted",))
@replaces(Publisher.reconcile)
def publishes_only_at_its_start(original, self, present):
    if not PUBLISHED:
        original(self, present)
        PUBLISHED.add(self)


# Answers


@mutant("PREP-03", neighbour="PREP-05", target=DRA, cases=("other-driver",))
@replaces(Claims.own_results)
def takes_every_result_for_its_own(original, self, allocation):
    return allocation["devices"]["results"]


@mutant("PREP-03", neighbour="PREP-05", target=DRA, cases=("alternative",))
@replaces(Claims.describe)
def copies_the_request_from_the_result(original, self, uid, result, card):
    device = original(self, uid, result, card)
    device.request_names[:] = [result["request"]]
    return device


@mutant("PREP-03", neighbour="PREP-05", target=DRA, cases=("two-requests",))
@replaces(Claims.own_results)
def stops_at_its_first_result(original, self, allocation):
    return original(self, allocation)[:1]


@mutant("PREP-04", neighbour="PREP-03", target=DRA)
@replaces(CdiFiles.edits)
def names_the_device_file_by_index(original, self, card):
    return {"deviceNodes": [{"path": f"/dev/nvidia{cards.discover().index(card)}"}]}


@mutant("PREP-04", neighbour="PREP-03", target=DRA, cases=("two_claims",))
@replaces(CdiFiles.path)
def writes_every_claim_to_one_file(original, self, uid):
    return original(self, "all")


@mutant("PREP-04", neighbour="PREP-03", target=DRA, cases=("two_cards",))
@replaces(CdiFiles.edits)
def sets_one_variable_for_each_card(original, self, card):
    return {"env": [f"NVIDIA_VISIBLE_DEVICES={card.uuid}"]}


@mutant("PREP-04", neighbour="PREP-03", target=DRA)
@replaces(CdiFiles.path)
def ends_its_files_in_yml(original, self, uid):
    return original(self, uid).with_suffix(".yml")


@replaces(CdiFiles.name)
def names_an_entry_after_the_call(original, self, uid, card):
    return original(self, CALL.id, card)


@mutant("PREP-05", neighbour="PREP-04", target=DRA, also=[names_an_entry_after_the_call])
@replaces(Claims.prepare)
def makes_up_cdi_names_at_each_call(original, self, asked):
    CALL.id = uuid.uuid4()
    return original(self, asked)


@mutant("PREP-05", neighbour="PREP-04", target=DRA)
@replaces(Claims.check_free)
def takes_a_claim_for_its_own_rival(original, self, uid, results):
    original(self, "", results)


@replaces(Claims.prepare)
def counts_each_prepare(original, self, asked):
    devices = original(self, asked)
    USES[asked.uid] += 1
    return devices


@mutant("PREP-05", neighbour="PREP-04", target=DRA, also=[counts_each_prepare])
@replaces(Claims.unprepare)
def wants_an_unprepare_for_each_prepare(original, self, asked):
    USES[asked.uid] -= 1
    if USES[asked.uid] <= 0:
        original(self, asked)


# Refusals


@mutant("PREP-06", neighbour="PREP-03", target=DRA)
@replaces(Server.NodePrepareResources)
def only_logs_a_claim_that_fails(original, self, request, context):
    answers = original(self, request, context).claims
    return pb.NodePrepareResourcesResponse(claims={uid: each for uid, each in answers.items() if not each.error})


@mutant("PREP-06", neighbour="PREP-03", target=DRA, cases=("bad-first",))
@replaces(Server.NodePrepareResources)
def returns_at_the_first_claim_that_fails(original, self, request, context):
    answers = {}
    for claim in request.claims:
        answers[claim.uid] = self.prepare(claim)
        if answers[claim.uid].error:
            break
    return pb.NodePrepareResourcesResponse(claims=answers)


@mutant("PREP-06", neighbour="PREP-03", target=DRA)
@replaces(Claims.own_results)
def passes_over_a_device_that_it_does_not_know(original, self, allocation):
    return [each for each in original(self, allocation) if each["device"] in self._cards]


@mutant("PREP-07", neighbour="PREP-06", target=DRA, cases=("another-uid",))
@replaces(Claims.allocation_of)
def finds_a_claim_by_its_name_alone(original, self, asked):
    found = self.read(asked) or {"metadata": {"uid": ""}}
    return original(self, pb.Claim(namespace=asked.namespace, name=asked.name, uid=found["metadata"]["uid"]))


@mutant("PREP-07", neighbour="PREP-06", target=DRA, cases=("missing", "not-allocated"))
@replaces(Claims.allocation_of)
def takes_no_allocation_for_nothing_to_do(original, self, asked):
    return original(self, asked) if (self.read(asked) or {}).get("status", {}).get("allocation") else {}


@mutant("PREP-08", neighbour="PREP-09", target=DRA, cases=("claim-is-gone",))
@replaces(Server.unprepare)
def reads_the_claim_to_unprepare_it(original, self, claim):
    try:
        self._claims.allocation_of(claim)
    except Refusal as error:
        return pb.NodeUnprepareResourceResponse(error=str(error))
    return original(self, claim)


@mutant("PREP-08", neighbour="PREP-09", target=DRA, cases=("twice", "never-prepared"))
@replaces(CdiFiles.remove)
def fails_when_the_file_is_not_there(original, self, uid):
    self.path(uid).unlink()


@mutant("PREP-08", neighbour="PREP-09", target=DRA, cases=("claim-is-gone",))
@replaces(Claims.unprepare)
def has_nothing_to_free_when_the_claim_is_gone(original, self, asked):
    if self.read(asked):
        original(self, asked)


@mutant("PREP-09", neighbour="PREP-08", target=DRA)
@replaces(Claims.check_free)
def trusts_the_scheduler(original, self, uid, results):
    pass


@mutant("PREP-09", neighbour="PREP-08", target=DRA, cases=("restart",))
@replaces(Checkpoint.save)
def keeps_its_books_in_memory(original, self, prepared):
    pass


# Restarts


@mutant("PREP-10", neighbour="PREP-04", target=DRA)
@replaces(CdiFiles.__init__)
def tidies_up_its_cdi_files_at_each_start(original, self, folder):
    original(self, folder)
    for path in folder.glob(f"{DRIVER}-*"):
        path.unlink()


@mutant("PREP-10", neighbour="PREP-04", target=DRA)
@replaces(Card.device)
def numbers_its_devices_anew_at_each_start(original, self):
    return f"gpu-{os.getpid()}-{self.minor}"


@mutant("PREP-10", neighbour="PREP-04", target=DRA)
@replaces(Server.listen)
def takes_a_stale_socket_for_a_running_copy(original, self, server, socket):
    if not socket.exists():
        original(self, server, socket)
