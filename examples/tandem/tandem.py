"""A toy product in the usual shape: `tandem.py extender PORT`, and `tandem.py webhook PORT CERT KEY`.

The webhook sends pods to the product's own kube-scheduler. That asks the extender which nodes have a card with room,
and leaves the bind to it. Decisions are spelt in the dialect `aliyun`.
"""

import base64
import collections
import http.server
import json
import os
import ssl
import sys
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

MEMORY, COUNT, PREFIX = "aliyun.com/gpu-mem", "aliyun.com/gpu-count", "ALIYUN_COM_GPU_MEM_"
ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
binding = threading.Lock()


def api(path, body=None):
    if "KUBECONFIG" in os.environ:  # the kit's are JSON
        config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
        cluster, token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
        server, ca = cluster["server"], base64.b64decode(cluster["certificate-authority-data"]).decode()
    else:
        server = "https://{KUBERNETES_SERVICE_HOST}:{KUBERNETES_SERVICE_PORT}".format_map(os.environ)
        token, ca = (ACCOUNT / "token").read_text(), (ACCOUNT / "ca.crt").read_text()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    request = urllib.request.Request(f"{server}/api/v1/{path}", body and json.dumps(body).encode(), headers)
    handlers = (
        urllib.request.ProxyHandler({}),
        urllib.request.HTTPSHandler(context=ssl.create_default_context(cadata=ca)),
    )
    with urllib.request.build_opener(*handlers).open(request, timeout=30) as answer:
        return json.load(answer)


def asked(pod):
    return sum(int(each["resources"].get("limits", {}).get(MEMORY, 0)) for each in pod["spec"]["containers"])


def card_for(pod, node):
    """The index and the size of a card that has room. Everything is read afresh, which is slow and safe."""
    capacity, used = api(f"nodes/{node}")["status"]["capacity"], collections.Counter()
    for other in api(f"pods?fieldSelector=spec.nodeName={node}")["items"]:
        if other["status"]["phase"] not in ("Succeeded", "Failed"):
            used[other["metadata"].get("annotations", {}).get(f"{PREFIX}IDX")] += asked(other)
    count = int(capacity.get(COUNT, 0))
    size = int(capacity.get(MEMORY, 0)) // max(count, 1)
    return next(((card, size) for card in range(count) if used[str(card)] + asked(pod) <= size), None)


def filter_nodes(call):
    return {"NodeNames": [node for node in call["NodeNames"] if card_for(call["Pod"], node)]}


def bind(call):
    path = "namespaces/{PodNamespace}/pods/{PodName}".format_map(call)
    with binding:
        pod = api(path)
        if not (found := card_for(pod, call["Node"])):
            return {"Error": "the card has been taken meanwhile"}
        facts = {
            "IDX": found[0],
            "DEV": found[1],
            "POD": asked(pod),
            "ASSIGNED": "false",
            "ASSUME_TIME": time.time_ns(),
        }
        annotations = {PREFIX + key: str(value) for key, value in facts.items()}
        metadata = {"name": call["PodName"], "uid": call["PodUID"], "annotations": annotations}
        api(f"{path}/binding", {"metadata": metadata, "target": {"name": call["Node"]}})
    return {}


def mutate(review):
    patch = json.dumps([{"op": "replace", "path": "/spec/schedulerName", "value": "tandem-profile"}]).encode()
    response = {"uid": review["request"]["uid"], "allowed": True, "patchType": "JSONPatch"}
    return {**review, "request": None, "response": {**response, "patch": base64.b64encode(patch).decode()}}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        serve = {"/filter": filter_nodes, "/bind": bind, "/mutate": mutate}[self.path.partition("?")[0]]
        try:
            answer = serve(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        except urllib.error.URLError as error:
            answer = {"Error": str(error)}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


if __name__ == "__main__":
    server = http.server.ThreadingHTTPServer((os.environ.get("ADDRESS", "127.0.0.1"), int(sys.argv[2])), Handler)
    if sys.argv[1] == "webhook":
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*sys.argv[3:])
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.serve_forever()
