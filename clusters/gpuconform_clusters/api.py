"""The official Kubernetes client, called with any kind and with objects as plain dictionaries.

Its models are left out: they cost five times as much for each watch event, and the history stores JSON anyway. Its
`Watch` is too, since with no models it fails on the event that reports an expired watch.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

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
_APPLY = "application/apply-patch+yaml"
_CONNECT_SECONDS = 60
_READ_SECONDS = 90  # longer than the API server's own limit on a request


class ApiError(Explained):
    """The API server refused a request. Status 0 means that no answer came."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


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


class Api:
    def __init__(self, kubeconfig: Path | None, context: str | None = None, *, private: Path) -> None:
        """With no path, the user's own kubeconfig is read. It is never written. Its keys are unpacked in `private`."""
        config: Any = Configuration(retries=False)
        config.connection_pool_maxsize = 32
        path = str(kubeconfig) if kubeconfig else None
        try:
            load_kube_config(  # type: ignore[no-untyped-call]
                path, context, config, persist_config=False, temp_file_path=str(private)
            )
        except OSError as error:
            raise StartError(f"The kubeconfig cannot be used: {error.filename}: {error.strerror}") from None
        except Exception as error:  # the loader raises whatever a bad file leads to, and may quote a credential
            known = type(error).__name__ == "ConfigException"
            raise StartError(f"The kubeconfig cannot be used: {error if known else type(error).__name__}") from None
        self.lost = ""
        """Why the cluster is gone for good. Once it is set, every request fails at once."""
        self.server: str = config.host
        self.is_on_loopback = self.server.startswith("https://127.0.0.1:")
        if self.is_on_loopback:
            config.proxy = None
        self._client: Any = ApiClient(config)
        self._client.user_agent = "gpuconform"
        self._kinds: dict[tuple[str, str], Kind] = {}

    def request(self, method: str, path: str, body: object = None, *, content_type: str = _JSON, **query: str) -> Obj:
        def once() -> Obj:
            data = self._send(method, path, query, body, content_type, stream=False).data
            return orjson.loads(data) if data.startswith(b"{") else {}

        def passing(error: ApiError) -> bool:
            return error.status == 429 or (error.status == 0 and method == "GET" and not self.lost)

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
        return self.kind_of(obj).path(metadata["name"], metadata.get("namespace", "default"), subresource)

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
        if self.lost:
            raise ApiError(0, self.lost)
        headers = {"Accept": "application/json, */*", "Content-Type": content_type}
        method, url, headers, body, _ = self._client.param_serialize(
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
            response: urllib3.BaseHTTPResponse = self._client.call_api(
                method, url, headers, body, None, timeout
            ).response
            data = b"" if stream and response.status < 300 else response.data
        except (urllib3.exceptions.HTTPError, ApiException) as error:
            raise ApiError(0, f"{method} {path} got no answer: {error}") from None
        if response.status >= 300:
            text = data.decode(errors="replace")
            with contextlib.suppress(ValueError, KeyError, TypeError):
                text = orjson.loads(text)["message"]
            why = SECRETS.blank(str(text))[:1000]
            raise ApiError(response.status, f"{method} {path} was refused ({response.status}): {why}")
        return response
