"""This module posts a request to a model server, streams the JSON events of the reply, and turns each failure into a
`ModelError`.
"""

import asyncio
import json
import posixpath
import re
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from functools import cache
from typing import Any

import httpx2

from harness import network
from harness.environment import Environment
from harness.kernel import ModelError
from harness.providers.failures import failure
from harness.providers.silence import note_bytes

LOOKUP_SECONDS = 5
PAGE_SECONDS = 15
MAX_REPLY_BYTES = 128_000_000

DONE: Mapping[str, Any] = {}
"""This object stands for the `[DONE]` event. Compare with it by using `is`."""

KEY = "{key}"
"""In the value of a header, this placeholder stands for the API key."""

KeySource = Callable[[str | None], Awaitable[str]]
"""A key source returns the API key for a request. Its argument is the key that the server has just refused, or None."""

_SHORTEST_SECRET = 8


class Endpoint:
    """An endpoint sends requests to one server, over a connection that is kept between turns.

    The API key goes in `key_header`, unless one of `headers` holds `KEY`. `key_name` is what error messages call the
    key.
    """

    def __init__(
        self,
        base_url: str,
        api_key: str | KeySource | None = None,
        headers: Mapping[str, str] | None = None,
        key_name: str = "the API key",
        key_header: tuple[str, str] = ("Authorization", f"Bearer {KEY}"),
        environment: Environment | None = None,
    ) -> None:
        # These messages quote nothing, because a URL can hold a key too.
        try:
            url = httpx2.URL(base_url)
        except httpx2.InvalidURL:
            raise ValueError("base_url is not a valid URL") from None
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError("base_url must start with http:// or https:// and name a host")
        self._url = url
        self._url_of = cache(lambda path: url.copy_with(path=f"{url.path.rstrip('/')}/{path}"))
        self._key_name = key_name
        self._secrets: set[str] = set()
        self.name = str(url.copy_with(userinfo=b"", query=None)).rstrip("/")
        self._client = _client(url, environment or Environment.of_process())
        headers = headers or {}
        self._key_headers = {name: value for name, value in headers.items() if KEY in value}
        if not self._key_headers and key_header[0].lower() not in map(str.lower, headers):
            self._key_headers = dict([key_header])
        self._key_source = api_key if callable(api_key) else None
        self.set_headers({name: value for name, value in headers.items() if KEY not in value})
        if api_key and isinstance(api_key, str):
            self._set_key(api_key)

    def set_headers(self, headers: Mapping[str, str]) -> None:
        """Adds `headers` to every later request. Raises `ValueError` for a value that cannot be sent."""
        for name, value in headers.items():
            if not (value.isascii() and value.isprintable() and value == value.strip()):
                raise ValueError(f"the {name} header holds a character that cannot be sent (check the API key)")
        self._secrets.update(_secrets(self._url, headers))
        self._client.headers.update(headers)

    async def aclose(self) -> None:
        await self._client.aclose()

    async def lookup(self, path: str, body: bytes | None = None, seconds: float | None = None) -> Any:
        """Makes a small request whose failure does not matter. Returns the reply's JSON, {} if the server refuses the
        request, or None if the server cannot answer now.
        """
        url = self._url.copy_with(path=posixpath.normpath(f"{self._url.path.rstrip('/')}/{path}"))
        with suppress(httpx2.RequestError, TimeoutError, ModelError):
            async with (
                asyncio.timeout(seconds or LOOKUP_SECONDS),
                self._send("POST" if body else "GET", url, content=body) as response,
            ):
                data = await response.aread()
            if response.status_code != 503:
                with suppress(ValueError, RecursionError):
                    return json.loads(data) if response.is_success else {}
                return {}
        return None

    async def page(self, path: str, **query: str) -> Any:
        """Sends a GET request for `path`, and returns the reply's JSON. Raises `ModelError` if the request fails."""
        async with self._exchange("GET", path, params=query or None, timeout=PAGE_SECONDS) as response:
            return await self._whole(response)

    async def events(
        self, path: str, body: bytes, headers: Mapping[str, str] | None = None
    ) -> AsyncGenerator[Mapping[str, Any], None]:
        """Posts `body` to `path`, and yields each event of the reply. A reply that is a single JSON object counts as
        one event. Raises `ModelError` if the request fails.
        """
        async with self._exchange("POST", path, content=body, headers=headers) as response:
            response.headers.setdefault("content-type", "text/event-stream")  # Codex sends no content type
            if response.is_success and "text/event-stream" in response.headers.get("content-type", ""):
                async with aclosing(self._parse(response)) as events:
                    async for event in events:
                        note_bytes(is_event=True)
                        yield event
            else:
                yield await self._whole(response)
                yield DONE

    def _set_key(self, key: str) -> None:
        self._secrets.update([key] if len(key) >= _SHORTEST_SECRET else [])
        self.set_headers({name: value.replace(KEY, key) for name, value in self._key_headers.items()})

    @asynccontextmanager
    async def _send(self, method: str, url: httpx2.URL, **options: Any) -> AsyncIterator[httpx2.Response]:
        """Sends a request and yields the response. After a 401, the request is sent once more if a `KeySource` gave the
        key.
        """
        refused = None
        while True:
            key = await self._key_source(refused) if self._key_source else None
            if key:
                self._set_key(key)
            async with self._client.stream(method, url, **options) as response:
                if response.status_code == 401 and key and refused is None:
                    refused = key
                    continue
                assert isinstance(response.stream, httpx2.AsyncByteStream)
                response.stream = _Capped(response.stream)
                yield response
                return

    @asynccontextmanager
    async def _exchange(self, method: str, path: str, **options: Any) -> AsyncIterator[httpx2.Response]:
        try:
            async with self._send(method, self._url_of(path), **options) as response:
                response.encoding = "utf-8-sig"
                yield response
        except httpx2.ProxyError as error:
            message = f"The proxy refused to reach {self.name}: {self._cause(error)}. Check HTTPS_PROXY and NO_PROXY."
            raise ModelError(message, code="unreachable") from error
        except httpx2.ConnectError as error:
            if "certificate" in str(error).lower():  # each system words it in its own way
                advice = "Add its authority to the system's store, or name that file in SSL_CERT_FILE."
                raise ModelError(
                    f"Cannot trust {self.name}: {self._cause(error)}. {advice}", code="unreachable"
                ) from error
            message = f"Cannot reach {self.name}: {self._cause(error)}. Is the server running, and is base_url right?"
            raise ModelError(message, code="unreachable", transient=True) from error
        except httpx2.RequestError as error:
            message = f"The connection to {self.name} failed: {self._cause(error)}."
            raise ModelError(message, code="connection", transient=True) from error

    async def _parse(self, response: httpx2.Response) -> AsyncGenerator[Mapping[str, Any], None]:
        async with aclosing(_server_events(response)) as events:
            async for event in events:
                data = event.data.strip()
                if data == "[DONE]":
                    await _drain(events)
                    yield DONE
                    return
                if event.event == "error":
                    raise self._failure(None, data, {})
                if data and (event.event == "message" or (event.event != "ping" and data.startswith("{"))):
                    yield self._decode(data)

    async def _whole(self, response: httpx2.Response) -> Mapping[str, Any]:
        await response.aread()
        if not response.is_success:
            raise self._failure(response.status_code, response.text, response.headers)
        if "json" not in response.headers.get("content-type", ""):
            raise ModelError(f"{self.name} did not answer like a model server. Is base_url right?", code="protocol")
        return self._decode(response.text)

    def _decode(self, data: str) -> Mapping[str, Any]:
        try:
            event = json.loads(data)
        except (ValueError, RecursionError):
            event = None
        if not isinstance(event, dict):
            message = f"{self.name} sent a broken event: {self._redact(data)[:200]!r}"
            raise ModelError(message, code="protocol", transient=True)
        if event.get("error") or event.get("object") == "error" or event.get("type") in ("error", "response.failed"):
            raise self._failure(None, data, {})
        return event

    def _failure(self, status: int | None, body: str, headers: Mapping[str, str]) -> ModelError:
        return failure(self.name, status, self._redact(body), headers, self._key_name)

    def _cause(self, error: Exception) -> str:
        return self._redact(str(error)).rstrip(".") or type(error).__name__

    def _redact(self, text: str) -> str:
        """Replaces each known secret in `text`, since servers and proxies quote the key that they refuse."""
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        return text


def _client(url: httpx2.URL, environment: Environment) -> httpx2.AsyncClient:
    is_secure = url.scheme == "https"  # loading certificates is a large share of start-up, and http needs none
    try:
        return httpx2.AsyncClient(
            headers={"Content-Type": "application/json"},
            timeout=httpx2.Timeout(None, connect=20),  # `SilenceWatch` bounds the rest
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=60),
            verify=is_secure and network.tls_context(environment),
            proxy=network.proxy_for(url.scheme, url.netloc.decode(), environment),
            trust_env=False,
        )
    except OSError as error:
        bundle, names = network.named_bundle(environment), ", ".join(network.BUNDLE_VARIABLES)
        message = f"Cannot read the certificates in {bundle}: {error}. Check {names}."
        raise ModelError(message, code="config") from None
    except (ValueError, httpx2.InvalidURL):  # their messages quote the address, and its password
        raise ModelError("HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY is not valid.", code="config") from None


async def _server_events(response: httpx2.Response) -> AsyncGenerator[httpx2.ServerSentEvent, None]:
    """Yields the events of a reply. No event has a limit of its own, since `MAX_REPLY_BYTES` bounds them all."""
    async for event in httpx2.EventSource(response, max_event_size=None):
        yield event


def _secrets(url: httpx2.URL, headers: Mapping[str, str]) -> list[str]:
    """Returns the credentials in `url` and `headers`, except short placeholders such as "none"."""
    named = [*headers.items(), *url.params.multi_items()]
    found = [value.removeprefix("Bearer ") for name, value in named if re.search("(?i)auth|key|token", name)]
    return [secret for secret in (*found, url.password) if len(secret) >= _SHORTEST_SECRET]


class _Capped(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            note_bytes()
            size += len(chunk)
            if size > MAX_REPLY_BYTES:
                raise ModelError(f"The model's reply passed {MAX_REPLY_BYTES // 10**6} MB.", code="protocol")
            yield chunk

    async def aclose(self) -> None:
        # httpx2's stream points back at its response, and that cycle would hold each request's body until a collection.
        stream, self._stream = self._stream, httpx2.ByteStream(b"")
        await stream.aclose()


async def _drain(events: AsyncIterator[object]) -> None:
    """Reads the rest of a reply, for at most a moment, so that its connection can be reused."""
    with suppress(TimeoutError, httpx2.RequestError):
        async with asyncio.timeout(0.25):
            async for _ in events:
                pass
