"""The plugin's dealings with the API server: answering calls from the node's pods, and keeping the node up to date.

Everything is read afresh, because a cache could be older than the kubelet's view. Progress lives on the pods, so the
plugin may be restarted between any two writes.
"""

import functools
import logging
import threading
import time
from collections.abc import Mapping

from tenacity import retry, retry_if_exception, stop_after_attempt, stop_after_delay, wait_exponential

from gpuconform_reference.fields import Obj, annotations
from gpuconform_reference.kube import ApiError, Client
from gpuconform_reference.plugin.cards import Health
from gpuconform_reference.plugin.handshake import Ambiguous, Dialect, Handshake, Refusal, match

# How long a call that fits two pods waits for one of them to drop out: briefly, or longer if the kubelet is known to
# owe a report on one.
AMBIGUITY_WAIT = 0.5
STATUS_LAG = 10.0
UPKEEP_PERIOD = 2.0
SHORT_PAUSE = 0.05

log = logging.getLogger(__name__)

# The kubelet never repeats a call, so giving up fails a pod. But it admits no other pod meanwhile, so a write that
# fails while pods can be read gets less time.
_retrying = functools.partial(
    retry,
    retry=retry_if_exception(lambda error: isinstance(error, ApiError) and error.status != 404),
    wait=wait_exponential(SHORT_PAUSE, max=1),
    reraise=True,
)
persistent = _retrying(stop=stop_after_delay(20))
briefly = _retrying(stop=stop_after_attempt(4))


class Node:
    def __init__(self, client: Client, name: str, dialect: Dialect, health: Health) -> None:
        self.wake = threading.Event()
        self._client, self._name, self._dialect, self._health = client, name, dialect, health
        self._one_call = threading.Lock()
        self._hurry_until = 0.0
        self._waiting: set[str] = set()
        self._one_was_refused: set[str] = set()
        self._seen: set[str] = set()
        self._unlocked: set[str] = set()

    def use(self, dialect: Dialect) -> None:
        """The cards have changed."""
        self._dialect = dialect
        self.wake.set()

    def allocate(self, resource: str, count: int) -> Mapping[str, str]:
        """The grant for this call. It is recorded on the pod first, so that no decision is used twice."""
        with self._one_call:
            try:
                handshake = self._find_caller(resource, count)
                briefly(self._record)(handshake)
            except (ApiError, Refusal) as error:
                log.warning("refused: %s", error)
                self._hurry_until = time.monotonic() + UPKEEP_PERIOD
                self._one_was_refused = self._waiting
                raise Refusal(str(error)) from error
            finally:
                self.wake.set()
        log.info("granted to %s: %s", handshake.pod["metadata"]["name"], handshake.remaining[0].env)
        return handshake.remaining[0].env or {}

    def _find_caller(self, resource: str, count: int) -> Handshake:
        start, last_try = time.monotonic(), False
        while True:
            handshakes = persistent(self._handshakes)()
            self._waiting = {each.uid for each in handshakes if each.waiting}
            try:
                return match(handshakes, resource, count, last_try=last_try)
            except Ambiguous as doubt:
                if last_try:
                    raise
                refusal_unreported = self._one_was_refused and self._one_was_refused <= self._waiting
                report_owed = refusal_unreported or not all(each.waiting for each in doubt.suspects)
                last_try = time.monotonic() - start > (STATUS_LAG if report_owed else AMBIGUITY_WAIT)
            time.sleep(SHORT_PAUSE)

    def _handshakes(self) -> list[Handshake]:
        pods = self._client.get(f"/api/v1/pods?fieldSelector=spec.nodeName%3D{self._name}")["items"] or []
        return [self._dialect.read(pod) for pod in pods]

    def _record(self, handshake: Handshake) -> None:
        metadata = handshake.pod["metadata"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        change = {"uid": handshake.uid, "annotations": self._dialect.progress(handshake)}
        self._client.patch(path, {"metadata": change})

    def keep_node_current(self) -> None:
        """Publish the cards and release spent locks, for ever. What fails is simply still to do on the next round."""
        while True:
            self.wake.clear()
            try:
                self._update_node()
                # After a refusal, the pod that it failed shows a moment later.
                pause = 2 * SHORT_PAUSE if time.monotonic() < self._hurry_until else UPKEEP_PERIOD
            except ApiError as error:
                log.warning("updating node %s: %s", self._name, error)
                pause = 5 * SHORT_PAUSE
            self.wake.wait(pause)

    def _update_node(self) -> None:
        # Pods first: a lock is taken before its pod is bound, so the node is then at least as new as they are.
        handshakes = [each for each in self._handshakes() if each.decided] if self._dialect.lock else []
        node = self._client.get(f"/api/v1/nodes/{self._name}")
        if self._dialect.lock:
            self._release_spent_lock(node, self._dialect.lock, handshakes)
        self._dialect.publish(self._client, node, self._health.failed)

    def _release_spent_lock(self, node: Obj, key: str, handshakes: list[Handshake]) -> None:
        self._seen |= {each.uid for each in handshakes}
        finished = self._seen - self._unlocked - {each.uid for each in handshakes if each.waiting}
        lock = annotations(node).get(key)
        if lock and _is_spent(lock, handshakes, finished):
            change = {"resourceVersion": node["metadata"]["resourceVersion"], "annotations": {key: None}}
            self._client.patch(f"/api/v1/nodes/{self._name}", {"metadata": change})
        self._seen &= {each.uid for each in handshakes}
        self._unlocked = (self._unlocked | finished) & self._seen


def _is_spent(lock: str, handshakes: list[Handshake], finished: set[str]) -> bool:
    """A lock is `time,namespace,pod` or a bare time. Its holder may not be bound yet, and then it is not listed."""
    if holder := lock.split(",")[1:]:
        named = (each for each in handshakes if holder == [each.pod["metadata"][k] for k in ("namespace", "name")])
        return any(not each.waiting for each in named)
    return bool(finished) and not any(each.waiting for each in handshakes)
