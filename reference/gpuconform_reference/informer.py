"""A local copy of one collection, kept current by list and watch. The official informer fails on custom objects."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from gpuconform_reference.fields import Obj
from gpuconform_reference.kube import ApiError, Client

log = logging.getLogger(__name__)


class Informer:
    """Holds what `parse` makes of each object, by `namespace/name` or name. A kind that is not served is empty.

    It sets `changed` after each change. `on_update(old, new)` runs just before an object is replaced or removed.
    """

    def __init__(
        self,
        client: Client,
        path: str,
        changed: threading.Event,
        parse: Callable[[Obj], Any] = lambda obj: obj,
        on_update: Callable[[Any, Any], None] = lambda old, new: None,
    ) -> None:
        self._client, self._path, self._changed, self._parse, self._on_update = client, path, changed, parse, on_update
        self._objects: dict[str, Any] = {}
        self._version = ""
        self._synced = threading.Event()
        threading.Thread(target=self._run, name=path, daemon=True).start()

    def objects(self) -> dict[str, Any]:
        """A copy, in the order of arrival. Waits for the first list."""
        self._synced.wait()
        return self._objects.copy()

    def _run(self) -> None:
        pause = 0.0
        while True:
            started = time.monotonic()
            try:
                if not self._version:
                    self._list()
                self._watch()
            except ApiError as error:
                if error.status not in (0, 429):
                    self._version = ""
                if error.status == 404:
                    self._synced.set()
                else:
                    log.warning("watching %s: %s", self._path, error)
            pause = 0.0 if time.monotonic() - started > 1 else min(2 * pause + 0.02, 0.5)
            time.sleep(pause)

    def _list(self) -> None:
        reply = self._client.get(self._path)
        self._replace_all({_key(obj): self._parse(obj) for obj in reply["items"] or ()})
        self._version = reply["metadata"]["resourceVersion"]
        self._synced.set()

    def _replace_all(self, listed: dict[str, Any]) -> None:
        """What a new list lacks was deleted while nothing was watching."""
        for key, old in self._objects.items():
            self._on_update(old, listed.get(key))
        self._objects = listed
        self._changed.set()

    def _watch(self) -> None:
        for event in self._client.watch(self._path, self._version):
            obj = event["object"]
            self._version = obj["metadata"]["resourceVersion"]
            if event["type"] != "BOOKMARK":
                self._store(_key(obj), None if event["type"] == "DELETED" else self._parse(obj))

    def _store(self, key: str, new: Any) -> None:
        if key in self._objects:
            self._on_update(self._objects[key], new)
        if new is None:
            self._objects.pop(key, None)
        else:
            self._objects[key] = new
        self._changed.set()


def _key(obj: Obj) -> str:
    return "/".join(filter(None, (obj["metadata"].get("namespace"), obj["metadata"]["name"])))
