"""The API client and the list-and-watch cache that the three programs share.

Objects are plain dicts. The official client is not used, because importing it costs more than the rest of start-up.

Requests are repeated a few times after 429, 5xx or a broken connection. A write whose reply was lost may therefore be
sent twice, and an error never proves that a write did not land: make writes conditional, and read back when in doubt.
"""

import base64
import logging
import os
import ssl
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlencode

import orjson

from gpuconform_reference.connections import BROKEN, Connections

Obj = dict[str, Any]
PatchKind = Literal["merge", "json", "strategic-merge"]

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
RETRY_PAUSES = (0.0, 0.1, 0.2, 0.4)
RETRY_STATUSES = (0, 429, 500, 502, 503, 504)
WATCH_SECONDS = 300
PAGE_SIZE = 1000

log = logging.getLogger(__name__)


class ConfigError(Exception):
    """There is no usable way to reach the API server."""


class ApiError(Exception):
    """A request failed. `status` is the HTTP status, or 0 when no reply came."""

    def __init__(self, status: int, message: str, retry_after: int = 0) -> None:
        super().__init__(f"{status or 'no reply'}: {message}")
        self.status, self.retry_after = status, retry_after


class Client:
    """JSON over HTTPS, safe to use from many threads. Query parameters are passed as keyword arguments."""

    def __init__(self, server: str, tls: ssl.SSLContext, token: Callable[[], str]) -> None:
        self._connections, self._token = Connections(server, tls), token

    def get(self, path: str, **query: str) -> Obj:
        return self._call("GET", path, query)

    def find(self, path: str) -> Obj | None:
        """Like `get`, but None where the object does not exist."""
        try:
            return self.get(path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def create(self, path: str, body: Obj, *, once: bool = False) -> Obj:
        """`once` is for a write that has to be decided afresh after a failure, not repeated."""
        return self._call("POST", path, {}, body, once=once)

    def replace(self, path: str, body: Obj) -> Obj:
        return self._call("PUT", path, {}, body)

    def patch(self, path: str, body: Obj | list[Obj], kind: PatchKind = "merge") -> Obj:
        """A `metadata.resourceVersion` or `metadata.uid` in a merge patch makes it conditional."""
        return self._call("PATCH", path, {}, body, f"application/{kind}-patch+json")

    def delete(self, path: str, uid: str | None = None, **options: Any) -> None:
        """Delete the object, if it is still the one with this UID. One that is already gone is no error."""
        body = {**options, "preconditions": {"uid": uid}} if uid else options
        try:
            self._call("DELETE", path, {}, body)
        except ApiError as error:
            if error.status != 404 and not (error.status == 409 and "UID in" in str(error)):
                raise

    def watch(self, path: str, **query: str) -> Iterator[Obj]:
        """Yield watch events until the server ends the watch."""
        query = {**query, "watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(WATCH_SECONDS)}
        rest = b""
        try:
            with self._connections.stream(_url(path, query), self._headers(), WATCH_SECONDS + 30) as reply:
                if reply.status >= 300:
                    raise ApiError(reply.status, _message(reply.read()))
                while chunk := reply.read1(1 << 16):
                    *lines, rest = (rest + chunk).split(b"\n")
                    yield from (orjson.loads(line) for line in lines if line)
        except (*BROKEN, orjson.JSONDecodeError) as error:
            raise ApiError(0, str(error)) from error

    def _call(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        body: object = None,
        media: str = "application/json",
        once: bool = False,
    ) -> Obj:
        data = None if body is None else orjson.dumps(body)
        for pause in () if once else RETRY_PAUSES:
            try:
                return self._send(method, _url(path, query), media, data)
            except ApiError as error:
                if error.status not in RETRY_STATUSES:
                    raise
                time.sleep(error.retry_after or pause)
        return self._send(method, _url(path, query), media, data)

    def _send(self, method: str, url: str, media: str, data: bytes | None) -> Obj:
        try:
            reply, text = self._connections.exchange(method, url, self._headers(media), data)
            if reply.status >= 300:
                wait = reply.getheader("Retry-After", "")
                raise ApiError(reply.status, _message(text), int(wait) if wait.isdecimal() else 0)
            parsed: Obj = orjson.loads(text)
        except (*BROKEN, orjson.JSONDecodeError) as error:
            raise ApiError(0, str(error)) from error
        return parsed

    def _headers(self, media: str = "application/json") -> dict[str, str]:
        headers = {"Content-Type": media, "Accept": "application/json", "User-Agent": "gpuconform-reference"}
        if token := self._token():
            headers["Authorization"] = f"Bearer {token}"
        return headers


def _url(path: str, query: Mapping[str, str]) -> str:
    return f"{path}?{urlencode(query)}" if query else path


def _message(body: bytes) -> str:
    try:
        return str(orjson.loads(body)["message"])
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return body[:200].decode(errors="replace").strip()


def connect(kubeconfig: str | None = None) -> Client:
    """A client from this file, else from the one in `KUBECONFIG`, else from the pod's service account."""
    name = kubeconfig or os.environ.get("KUBECONFIG", "").split(os.pathsep)[0]
    if not name and "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise ConfigError("not inside a cluster: pass --kubeconfig or set KUBECONFIG")
    try:
        return _from_kubeconfig(Path(name)) if name else _from_service_account()
    except KeyError as error:
        raise ConfigError(f"{name or 'environment'}: {error} is missing") from error
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise ConfigError(f"{name or SERVICE_ACCOUNT}: {error}") from error


def _from_service_account() -> Client:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    tls = ssl.create_default_context(cafile=SERVICE_ACCOUNT / "ca.crt")
    return Client(server, tls, lambda: (SERVICE_ACCOUNT / "token").read_text().strip())  # the kubelet rotates it


def _from_kubeconfig(path: Path) -> Client:
    config = _parse(path.read_bytes())

    def section(kind: str, name: str) -> Obj:
        found: Obj = {entry["name"]: entry[kind] for entry in config[f"{kind}s"]}[name]
        return found

    def content(holder: Obj, key: str) -> bytes:
        if holder.get(f"{key}-data"):
            return base64.b64decode(holder[f"{key}-data"])
        return (path.parent / str(holder[key])).read_bytes() if holder.get(key) else b""

    context = section("context", config["current-context"])
    cluster, user = section("cluster", context["cluster"]), section("user", context["user"])
    if "exec" in user or "auth-provider" in user:
        raise ValueError("credential plugins are not supported; use a token or a client certificate")
    tls = ssl.create_default_context(cadata=content(cluster, "certificate-authority").decode() or None)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Go clients accept cluster CAs that lack key identifiers
    if cluster.get("insecure-skip-tls-verify"):
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if certificate := content(user, "client-certificate"):
        with tempfile.NamedTemporaryFile() as pem:  # ssl loads keys only from files
            pem.write(certificate + b"\n" + content(user, "client-key"))
            pem.flush()
            tls.load_cert_chain(pem.name)
    return Client(cluster["server"], tls, lambda: user.get("token") or content(user, "tokenFile").decode().strip())


def _parse(text: bytes) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        import yaml  # slow to import, and generated kubeconfigs are often JSON

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError:
        raise ValueError("not valid YAML") from None  # the parser's message would quote credentials


def key_of(obj: Obj) -> str:
    """`namespace/name`, or just the name of a cluster-scoped object."""
    meta = obj["metadata"]
    return f"{meta['namespace']}/{meta['name']}" if meta.get("namespace") else str(meta["name"])


class Cache:
    """A collection kept current by a daemon thread, through broken and expired watches.

    `on_change(old, new)` runs on that thread after each change: `old` is None for a new object, `new` for a deleted
    one. A name that comes back with another UID is a deletion and then an addition. `slim` may reduce an object before
    it is stored, and has to keep its name, namespace, UID and resource version. An `optional` collection counts as
    empty while its resource is not served. Other keyword arguments, such as `fieldSelector`, go into the query.
    """

    def __init__(
        self,
        client: Client,
        path: str,
        on_change: Callable[[Obj | None, Obj | None], None] = lambda old, new: None,
        *,
        slim: Callable[[Obj], Obj] = lambda obj: obj,
        optional: bool = False,
        **query: str,
    ) -> None:
        self.synced = threading.Event()
        self._client, self._path, self._query = client, path, query
        self._on_change, self._slim, self._optional = on_change, slim, optional
        self._objects: dict[str, Obj] = {}
        self._version = ""

    def start(self) -> "Cache":
        threading.Thread(target=self._run, name=f"watch {self._path}", daemon=True).start()
        return self

    def get(self, key: str) -> Obj | None:
        return self._objects.get(key)

    def values(self) -> list[Obj]:
        return list(self._objects.values())

    def _run(self) -> None:
        pause = 0.0
        while True:
            started = time.monotonic()
            try:
                if not self._version:
                    self._relist()
                self._follow()
            except ApiError as error:
                if error.status not in (0, 429):
                    self._version = ""
                if error.status == 404 and self._optional:
                    self.synced.set()
                else:
                    log.warning("watching %s: %s", self._path, error)
            except Exception:  # a program that went on with a frozen cache would do harm
                log.exception("watching %s", self._path)
                os._exit(1)
            pause = 0.0 if time.monotonic() - started > 1 else min(2 * pause + 0.02, 0.5)
            time.sleep(pause)

    def _relist(self) -> None:
        listed: dict[str, Obj] = {}
        cursor: dict[str, str] = {}
        while True:
            page = self._client.get(self._path, limit=str(PAGE_SIZE), **cursor, **self._query)
            listed.update((key_of(obj), self._slim(obj)) for obj in page["items"] or ())
            if not page["metadata"].get("continue"):
                break
            cursor = {"continue": page["metadata"]["continue"]}
        for key, obj in listed.items():
            self._store(key, obj)
        for key in self._objects.keys() - listed.keys():
            self._store(key, None)
        self._version = page["metadata"]["resourceVersion"]
        self.synced.set()

    def _follow(self) -> None:
        for event in self._client.watch(self._path, resourceVersion=self._version, **self._query):
            kind, obj = event["type"], event["object"]
            if kind == "ERROR":
                raise ApiError(obj.get("code", 500), obj.get("message", ""))
            self._version = obj["metadata"]["resourceVersion"]
            if kind != "BOOKMARK":
                self._store(key_of(obj), None if kind == "DELETED" else self._slim(obj))

    def _store(self, key: str, new: Obj | None) -> None:
        old = self._objects.get(key)
        if old and new and old["metadata"]["resourceVersion"] == new["metadata"]["resourceVersion"]:
            return
        if old and (new is None or old["metadata"]["uid"] != new["metadata"]["uid"]):
            del self._objects[key]
            self._on_change(old, None)
            old = None
        if new:
            self._objects[key] = new
            self._on_change(old, new)
