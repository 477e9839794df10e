"""The official Kubernetes client, called with any kind and with objects as plain dictionaries.

Its models are left out: they cost five times as much for each watch event, and the history stores JSON anyway. Its
`Watch` is too, since with no models it fails on the event that reports an expired watch.
"""

import contextlib
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, cast

import orjson
import tenacity
import urllib3
from kubernetes.client import ApiClient, ApiException, Configuration
from kubernetes.config.kube_config import load_kube_config
from kubernetes.watch.watch import iter_resp_lines

from gpuconform_clusters.errors import Explained, StartError
from gpuconform_clusters.kinds import Kind, Obj, api_path
from gpuconform_clusters.redaction import SECRETS

MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
_JSON = "application/json"
_LOOPBACK = "https://127.0.0.1:"
_APPLY = "application/apply-patch+yaml"
_CONNECT_SECONDS = 60
_READ_SECONDS = 90  # longer than the API server's own limit on a request
_LONGEST_PAUSE = 60
_MOST_PAUSES = 10  # as in client-go


class ApiError(Explained):
    """The API server refused a request. Status 0 means that no answer came."""

    def __init__(self, status: int, message: str, retry_after: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = min(int(retry_after), _LONGEST_PAUSE) if retry_after.isdecimal() else 0
        """The seconds that the API server has asked for before the next try."""


@contextlib.contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise


def retrying(when: Callable[[ApiError], bool], seconds: float) -> tenacity.Retrying:
    """Calls a function again while it fails in a way that passes by itself."""
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, ApiError) and when(error)),
        wait=tenacity.wait_exponential(multiplier=0.01, max=0.1),
        stop=tenacity.stop_after_delay(seconds),
        reraise=True,
    )


class Watch:
    """One open watch. Iterating gives its events until it ends, breaks or is closed from another thread."""

    def __init__(self, response: urllib3.BaseHTTPResponse) -> None:
        self._response = response

    def __iter__(self) -> Iterator[Obj]:
        try:
            yield from map(orjson.loads, filter(None, iter_resp_lines(self._response)))  # type: ignore[no-untyped-call]
        except (urllib3.exceptions.HTTPError, OSError):
            return
        finally:
            self._response.close()

    def close(self) -> None:
        with contextlib.suppress(ValueError, RuntimeError, OSError):
            self._response.shutdown()


def _trust_as_go_does(client: Any) -> None:
    """From Python 3.13 on, the default is to refuse an authority that has no key identifiers."""
    settings = client.rest_client.pool_manager.connection_pool_kw
    context = ssl.create_default_context(cafile=settings.pop("ca_certs"))
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.check_hostname = client.configuration.verify_ssl
    certificate, key = settings.pop("cert_file"), settings.pop("key_file")
    if certificate:
        context.load_cert_chain(certificate, key)
    settings["ssl_context"] = context


class Api:
    def __init__(self, kubeconfig: Path | None, context: str | None = None, *, private: Path) -> None:
        """With no path, the user's own kubeconfig is read. It is never written. Its keys are unpacked in `private`."""
        self.lost = ""
        """Why the cluster is gone for good. Once it is set, every request fails at once."""
        self._source = str(kubeconfig) if kubeconfig else None, context, str(private)
        self._client = self._logged_in()
        self._renewal = threading.Lock()
        self.server: str = self._client.configuration.host
        self.is_on_loopback = self.server.startswith(_LOOPBACK)
        self._kinds: dict[tuple[str, str], Kind] = {}

    def _logged_in(self) -> Any:
        """Runs the kubeconfig's credential plugin, if it has one."""
        (path, context, private), config = self._source, cast(Any, Configuration(retries=False))
        config.connection_pool_maxsize = 32
        try:
            load_kube_config(  # type: ignore[no-untyped-call]
                path, context, config, persist_config=False, temp_file_path=private
            )
            if config.host.startswith(_LOOPBACK):
                config.proxy = None
            client: Any = ApiClient(config)
            if config.host.startswith("https:"):
                _trust_as_go_does(client)
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise StartError(f"The kubeconfig cannot be used: {where}{error.strerror}") from None
        except Exception as error:  # the loader raises whatever a bad file leads to, and may quote a credential
            known = type(error).__name__ == "ConfigException"
            raise StartError(f"The kubeconfig cannot be used: {error if known else type(error).__name__}") from None
        client.user_agent = "gpuconform"
        return client

    def request(self, method: str, path: str, body: object = None, *, content_type: str = _JSON, **query: str) -> Obj:
        def once() -> Obj:
            data = self._send(method, path, query, body, content_type, stream=False).data
            return orjson.loads(data) if data.startswith(b"{") else {}

        def passing(error: ApiError) -> bool:
            is_lost_read = error.status == 0 and method == "GET" and not self.lost
            return is_lost_read or (error.status == 429 and not error.retry_after)

        try:
            return once()
        except ApiError as error:
            if not passing(error):
                raise
        return retrying(passing, 5)(once)

    def text(self, path: str, **query: str) -> str:
        """For what is not JSON, such as a log."""
        return self._send("GET", path, query, None, _JSON, stream=False).data.decode(errors="replace")

    def kind_of(self, obj: Obj) -> Kind:
        """Asks the API server's discovery for a kind's plural and scope."""
        api_version, name = obj["apiVersion"], obj["kind"]
        if (api_version, name) not in self._kinds:
            with ignoring(404):
                for each in self.request("GET", api_path(api_version))["resources"]:
                    if "/" not in each["name"]:
                        kind = Kind(api_version, each["kind"], each["name"], each["namespaced"])
                        self._kinds[api_version, kind.kind] = kind
        if (api_version, name) not in self._kinds:
            raise ApiError(404, f"the API server does not serve {name} in {api_version}")
        return self._kinds[api_version, name]

    def path_of(self, obj: Obj, subresource: str = "") -> str:
        metadata = obj["metadata"]
        return self.kind_of(obj).path(metadata["name"], metadata.get("namespace") or "default", subresource)

    def create(self, obj: Obj, **query: str) -> Obj:
        path = self.kind_of(obj).path(namespace=obj["metadata"].get("namespace", "default"))
        return self.request("POST", path, obj, **query)

    def apply(self, obj: Obj) -> Obj:
        path = self.path_of(obj)
        return self.request("PATCH", path, obj, content_type=_APPLY, fieldManager="gpuconform", force="true")

    def get(self, kind: Kind, name: str, namespace: str = "") -> Obj | None:
        with ignoring(404):
            return self.request("GET", kind.path(name, namespace))
        return None

    def items(self, kind: Kind, namespace: str = "", **query: str) -> Iterator[Obj]:
        """Lists a kind, a page at a time."""
        query = {"limit": "1000", **query}
        while True:
            page = self.request("GET", kind.path(namespace=namespace), **query)
            for item in page.get("items") or ():
                yield {"apiVersion": kind.api_version, "kind": kind.kind, **item}
            query["continue"] = page["metadata"].get("continue", "")
            if not query["continue"]:
                return

    def cached_version(self, collection: str) -> str:
        """The watch cache's, since a watch from a version that the cache has not reached waits for it."""
        listed = self.request("GET", collection, resourceVersion="0", fieldSelector="metadata.name=gpuconform-none")
        return str(listed["metadata"]["resourceVersion"])

    def patch(self, obj: Obj, patch: object, subresource: str = "", *, content_type: str = MERGE) -> Obj:
        return self.request("PATCH", self.path_of(obj, subresource), patch, content_type=content_type)

    def delete(self, obj: Obj, *, grace: int | None = None) -> None:
        """Deletes this very object if it is still there, and never a later one of the same name."""
        options: Obj = {} if grace is None else {"gracePeriodSeconds": grace}
        if uid := obj["metadata"].get("uid"):
            options["preconditions"] = {"uid": uid}
        with ignoring(404, 409):
            self.request("DELETE", self.path_of(obj), options)

    def watch(self, kind: Kind, version: str, **query: str) -> Watch:
        query |= {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true"}
        return Watch(self._send("GET", kind.path(), query, None, _JSON, stream=True))

    def _send(
        self, method: str, path: str, query: Mapping[str, str], body: object, content_type: str, *, stream: bool
    ) -> urllib3.BaseHTTPResponse:
        """Waits when the API server asks it to, and logs in afresh once when its credential is refused."""
        may_renew, pauses = self._source[0] is None, 0
        while True:
            client = self._client
            try:
                return self._send_once(client, method, path, query, body, content_type, stream=stream)
            except ApiError as error:
                if error.status == 401 and may_renew:
                    may_renew = False
                    self._renew(client)
                elif error.status == 429 and error.retry_after and (pauses := pauses + 1) <= _MOST_PAUSES:
                    time.sleep(error.retry_after)
                else:
                    raise

    def _renew(self, refused: Any) -> None:
        with self._renewal, contextlib.suppress(StartError):  # the refusal then stands
            if self._client is refused and (fresh := self._logged_in()).configuration.host == self.server:
                self._client = fresh

    def _send_once(
        self,
        client: Any,
        method: str,
        path: str,
        query: Mapping[str, str],
        body: object,
        content_type: str,
        *,
        stream: bool,
    ) -> urllib3.BaseHTTPResponse:
        if self.lost:
            raise ApiError(0, self.lost)
        headers = {"Accept": "application/json, */*", "Content-Type": content_type}
        method, url, headers, body, _ = client.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params=headers,
            body=body,
            auth_settings=["BearerToken"],
        )
        SECRETS.add_credential(headers.get("authorization", "").rpartition(" ")[2])
        try:
            timeout = (_CONNECT_SECONDS, None if stream else _READ_SECONDS)
            response: urllib3.BaseHTTPResponse = client.call_api(method, url, headers, body, None, timeout).response
            data = b"" if stream and response.status < 300 else response.data
        except (urllib3.exceptions.HTTPError, ApiException) as error:
            raise ApiError(0, f"{method} {path} got no answer: {error}") from None
        if response.status >= 300:
            text = data.decode(errors="replace")
            with contextlib.suppress(ValueError, KeyError, TypeError):
                text = orjson.loads(text)["message"]
            told = f"{method} {path} was refused ({response.status}): {SECRETS.blank(str(text))[:1000]}"
            raise ApiError(response.status, told, response.headers.get("Retry-After", ""))
        return response
