"""`python binder.py PLAN`: a client that does nothing but send Bindings, as fast as the API server takes them."""

import http.client
import json
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CONNECTIONS = 16


def main(path: Path) -> None:
    plan = json.loads(path.read_bytes())
    tls = ssl.create_default_context(cafile=plan["ca"])
    headers = {"Authorization": f"Bearer {plan['token']}", "Content-Type": "application/json"}
    binds = iter(plan["binds"])

    def work(_: int) -> None:
        connection = http.client.HTTPSConnection(plan["address"], context=tls)
        for pod, node in binds:
            binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": pod}, "target": {"name": node}}
            connection.request("POST", f"{plan['pods']}/{pod}/binding", json.dumps(binding).encode(), headers)
            reply = connection.getresponse()
            text = reply.read()
            if reply.status >= 300:
                sys.exit(f"the bind of {pod} was refused: {text[:300]!r}")

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(work, range(CONNECTIONS)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
