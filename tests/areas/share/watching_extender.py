"""`watching_extender.py PORT`: an extender that hears of pods by a watch of its own, as HAMi's and Aliyun's do.

Its accounts are right. But when it hears of a release after kube-scheduler has, nothing wakes the pod that it refused.
"""

import http.server
import json
import sys
import threading
import time

from gpuconform_reference.informer import Informer
from gpuconform_reference.kube import ApiError, Client, load_config
from gpuconform_reference.scheduler import objects
from gpuconform_reference.scheduler.cards import model
from gpuconform_reference.scheduler.cards.aliyun import Aliyun
from gpuconform_reference.scheduler.settings import Settings

SETTINGS = Settings(shares=Aliyun())


class Extender:
    def __init__(self):
        self._client, self._binding = Client(load_config(None)), threading.Lock()
        self._pods = Informer(self._client, "/api/v1/pods", threading.Event(), lambda obj: objects.pod(obj, SETTINGS))

    def filter(self, call):
        pod = self._heard_of(call["Pod"]["metadata"]["uid"])
        return {"NodeNames": [name for name in call["NodeNames"] if pod and self._place(pod, name)]}

    def bind(self, call):
        with self._binding:
            pod = self._heard_of(call["PodUID"])
            if not (placed := pod and self._place(pod, call["Node"])):
                return {"Error": "the card has been taken meanwhile"}
            metadata = {"name": pod.name, "uid": pod.uid, "annotations": SETTINGS.shares.write(placed, time.time())}
            self._client.request("POST", f"{pod.path}/binding", {"metadata": metadata, "target": {"name": placed.node}})
            self._heard_of(pod.uid, bound=True)
        return {}

    def _heard_of(self, uid, *, bound=False):
        """Once its watch has shown a new pod, it has shown every release before it."""
        give_up = time.monotonic() + 20
        while time.monotonic() < give_up:
            for pod in self._pods.objects().values():
                if pod.uid == uid and (pod.node or not bound):
                    return pod
            time.sleep(0.01)
        return None

    def _place(self, pod, name):
        cards = SETTINGS.shares.cards(self._client.get(f"/api/v1/nodes/{name}"))
        holders = [each for each in self._pods.objects().values() if each.node == name and not each.finished]
        room, charges = model.capacity(cards), [model.charge(each.ask, each.decision) for each in holders]
        decision = model.place(pod.ask, cards, lambda key: room.get(key, 0) - sum(each.get(key, 0) for each in charges))
        return decision and model.Placed(name, cards, pod.containers, decision)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        serve = {"/filter": self.server.extender.filter, "/bind": self.server.extender.bind}[self.path]
        try:
            answer = serve(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        except ApiError as error:
            answer = {"Error": str(error)}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


if __name__ == "__main__":
    server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    server.extender = Extender()
    server.serve_forever()
