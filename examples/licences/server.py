"""`python server.py SLOTS [careless]`: gives each Licence a free slot. A careless one gives them all the first."""

import contextlib
import sys
import time

from kubernetes import client, config

KIND = {"group": "toy.example", "version": "v1", "plural": "licences"}
config.load_kube_config()
api = client.CustomObjectsApi()
while True:
    licences = api.list_cluster_custom_object(**KIND)["items"]
    taken = set() if "careless" in sys.argv else {each["status"]["slot"] for each in licences if "status" in each}
    free = [slot for slot in range(int(sys.argv[1])) if slot not in taken]
    waiting = [each["metadata"] for each in licences if "status" not in each]
    if free and waiting:
        with contextlib.suppress(client.ApiException):  # it was deleted meanwhile
            where = {"namespace": waiting[0]["namespace"], "name": waiting[0]["name"]}
            api.patch_namespaced_custom_object_status(**KIND, **where, body={"status": {"slot": free[0]}})
    time.sleep(0.05)
