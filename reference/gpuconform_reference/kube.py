"""Requests by path, with dicts for objects, over the official client's configuration, transport and `Watch`.

A request is repeated a few times after 429, 5xx or a broken connection. A write whose reply was lost may therefore be
sent twice, and an error never proves that a write did not land: make writes conditional, and read back when in doubt.
"""
# mypy: allow-untyped-calls

import json
import os
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

import urllib3
from kubernetes import config
from kubernetes.client import ApiClient, ApiException, Configuration
from kubernetes.watch import Watch

from gpuconform_reference.fields import Obj

RETRY_PAUSES = (0.0, 0.1, 0.2, 0.4)
RETRY_STATUSES = (0, 429, 500, 502, 503, 504)
TIMEOUT = 30
WATCH_SECONDS = 300


class ConfigError(Exception):
    """The program cannot start as it is set up."""


class ApiError(Exception):
    """A request failed. `status` is the HTTP status, or 0 when no reply came."""

    def __init__(self, status: int, message: str, retry_after: str = "") -> None:
        super().__init__(f"{status or 'no reply'}: {message}")
        self.status, self.retry_after = status, int(retry_after) if retry_after.isdecimal() else 0


def load_config(kubeconfig: str | None) -> Configuration:
    """From this file, else from `KUBECONFIG`, else from the pod's service account. Never from `~/.kube`."""
    loaded, path = Configuration(), kubeconfig or os.environ.get("KUBECONFIG")
    loaded.connection_pool_maxsize = 32
    try:
        if path:
            config.load_kube_config(path, client_configuration=loaded, persist_config=False)
        else:
            config.load_incluster_config(loaded)
    except Exception as error:  # the loader raises whatever a bad file leads to, and may quote a credential
        why = error if isinstance(error, config.ConfigException | OSError) else type(error).__name__
        raise ConfigError(f"{path or 'pass --kubeconfig or set KUBECONFIG'}: {why}") from None
    return loaded


class Client:
    """Safe to use from many threads. `before_write` is called before each try of each write, and may block."""

    def __init__(self, configuration: Configuration, before_write: Callable[[], None] = lambda: None) -> None:
        self._config, self._before_write = configuration, before_write
        self._pool = ApiClient(configuration).rest_client.pool_manager
        tls = self._pool.connection_pool_kw
        tls["ssl_context"] = context = ssl.create_default_context(cafile=tls.pop("ca_certs"))
        context.check_hostname = configuration.verify_ssl
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # it refuses an authority that Go accepts
        if certificate := tls.pop("cert_file"):
            context.load_cert_chain(certificate, tls.pop("key_file"))

    def get(self, path: str) -> Obj:
        return self.request("GET", path)

    def find(self, path: str) -> Obj | None:
        """Like `get`, but None where the object does not exist."""
        try:
            return self.get(path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def patch(self, path: str, body: Obj, kind: str = "merge") -> Obj:
        """A `metadata.resourceVersion` or `metadata.uid` in the body makes the patch conditional."""
        return self.request("PATCH", path, body, f"application/{kind}-patch+json")

    def delete(self, path: str, preconditions: Obj) -> None:
        """It is no error if the object is gone, or if its name now belongs to one with another UID."""
        try:
            self.request("DELETE", path, {"preconditions": preconditions})
        except ApiError as error:
            if error.status != 404 and not (error.status == 409 and "UID in" in str(error)):
                raise

    def watch(self, path: str, version: str) -> Iterator[Obj]:
        """The events after a resource version, until the server ends the watch."""
        query = urlencode({"resourceVersion": version, "timeoutSeconds": WATCH_SECONDS, "allowWatchBookmarks": "true"})
        with _as_api_error():
            watched = f"{path}{'&' if '?' in path else '?'}watch=true&{query}"
            reply = self._open("GET", watched, timeout=WATCH_SECONDS + TIMEOUT)
            # `Watch` leaves objects as dicts if the function declares no model, and with a timeout it does not retry.
            yield from filter(None, Watch().stream(lambda **_: reply, timeout_seconds=WATCH_SECONDS))

    def request(self, method: str, path: str, body: Obj | None = None, media: str = "application/json") -> Obj:
        for pause in RETRY_PAUSES:
            try:
                return self.request_once(method, path, body, media)
            except ApiError as error:
                if error.status not in RETRY_STATUSES:
                    raise
                time.sleep(error.retry_after or pause)
        return self.request_once(method, path, body, media)

    def request_once(self, method: str, path: str, body: Obj | None = None, media: str = "application/json") -> Obj:
        if method != "GET":
            self._before_write()
        with _as_api_error():
            return dict(self._open(method, path, body, media).json())

    def _open(self, method: str, path: str, body: Obj | None = None, media: str = "", timeout: int = TIMEOUT) -> Any:
        credentials: Any = self._config.auth_settings()
        headers = {each["key"]: each["value"] for each in credentials.values()}
        headers |= {"Accept": "application/json", "Content-Type": media, "User-Agent": "gpuconform-reference"}
        url, data = self._config.host + path, None if body is None else json.dumps(body)
        reply = self._pool.request(
            method, url, body=data, headers=headers, timeout=timeout, retries=False, preload_content=False
        )
        if reply.status >= 300:
            raise ApiError(reply.status, reply.data.decode(errors="replace"), reply.headers.get("Retry-After", ""))
        return reply


@contextmanager
def _as_api_error() -> Iterator[None]:
    try:
        yield
    except ApiException as error:
        raise ApiError(error.status or 0, str(error.reason)) from error
    except (urllib3.exceptions.HTTPError, OSError, json.JSONDecodeError) as error:
        raise ApiError(0, str(error)) from error
