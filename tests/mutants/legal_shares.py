"""Schedulers and device plugins that differ from the reference in odd ways, and break no rule about shares."""

from gpuconform_reference.kube import ApiError, Client
from gpuconform_reference.plugin.server import Server
from gpuconform_reference.scheduler import rounds
from gpuconform_reference.scheduler.writer import Writer
from mutants import replaces

BACKING_OFF, TRIED_V1 = set(), set()


@replaces(Writer._bind)
def notes_a_refused_binding(original, self, bind):
    try:
        original(self, bind)
    except ApiError as error:
        if error.status != 409:  # a race for the node's lock is no refusal
            BACKING_OFF.add(bind.pod.uid)
        raise


@replaces(rounds.decide)
def leaves_a_refused_pod_alone(original, snapshot, memory, settings):
    pods = [pod for pod in snapshot.pods if pod.node or pod.uid not in BACKING_OFF]
    return original(snapshot._replace(pods=pods), memory, settings)


ENDLESS_BACK_OFF = [notes_a_refused_binding, leaves_a_refused_pod_alone]


@replaces(Server._register)
def offers_v1_before_v1beta1(original, self, request):
    if self not in TRIED_V1:
        TRIED_V1.add(self)
        request.version = "v1"
    original(self, request)


@replaces(Client._open)
def knows_an_expired_watch_only_by_its_error_event(original, self, method, path, body=None, media="", timeout=30):
    """An API server never answers a watch with HTTP 410. So that is a lost connection, and the watch is resumed."""
    try:
        return original(self, method, path, body, media, timeout)
    except ApiError as error:
        raise ApiError(0, str(error)) if error.status == 410 else error from None
