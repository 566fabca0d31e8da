"""This module connects to an MCP server through the `mcp` package, and returns its replies as plain JSON."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import httpx2
from mcp import Client, types
from mcp.client import oauth
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError

from orca_daemon import __version__
from orca_daemon.mcp import authorizing, forms, stdio
from orca_daemon.mcp.authorizing import OpenUrl
from orca_daemon.mcp.catalogue import Offer, flaw_of
from orca_daemon.mcp.definitions import McpDefinition

MAX_LISTED = 20_000
MAX_PAGES = 1000
MAX_CALL_SECONDS = 4 * 3600

_A_DAY = 86_400


class McpConnection:
    """This is the connection to one MCP server. `connected` must be entered and left in the same task.

    Pass `open_url` only if the user is present to log in with a browser.
    """

    def __init__(
        self,
        definition: McpDefinition,
        environment: Mapping[str, str],
        on_change: Callable[[], None],
        on_end: Callable[[str], None],
        open_url: OpenUrl | None,
    ) -> None:
        for name in ("mcp", "client"):  # they log tracebacks for what we report in one line
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        self._definition = definition
        self._entry = definition.entry
        self._seconds = definition.call_seconds
        self._environment = environment
        self._on_change = on_change
        self._on_end = on_end
        self._open_url = open_url
        self._odd_tools: list[Any] = []
        self._status = 0
        self._name = definition.name
        self._callers: list[tuple[forms.Ask | None, asyncio.Timeout]] = []

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            # Over stdio, an older server may hang or exit on the newer greeting, so the older greeting goes first.
            try:
                self._client = await self._enter_first(stack)
            except Exception as error:
                if self._status >= 400 and not needs_login(error):  # the package's message omits the status
                    advice = "the url and the headers" if self._status < 500 else "the server"
                    raise ConnectionError(f"it answered HTTP {self._status}; check {advice}") from error
                cause = innermost(error)
                if self._entry.url or not isinstance(cause, MCPError) or is_broken(cause):
                    raise
                self._client = await self._enter(stack, "auto")
            yield

    async def offer(self) -> Offer:
        client, can = self._client, self._client.server_capabilities
        self._odd_tools, prompts = [], []
        tools = await _all(client.list_tools, "tools") if can.tools is not None else []
        with suppress(MCPError, ValueError):  # the server's tools are useful even without its prompts
            prompts = await _all(client.list_prompts, "prompts") if can.prompts is not None else []
        about = {"instructions": client.instructions, "resources": can.resources is not None}
        return {"tools": tools + self._odd_tools, "prompts": prompts, **about}

    async def listen(self) -> None:
        """Subscribes to changes of the tools and prompts, and calls `on_change` for each.

        Older servers send these changes without a subscription.
        """
        can = self._client.server_capabilities
        tools, prompts = (bool(each and each.list_changed) for each in (can.tools, can.prompts))
        with suppress(ListenNotSupportedError, SubscriptionLost, MCPError):
            if tools or prompts:
                async with self._client.listen(tools_list_changed=tools, prompts_list_changed=prompts) as changes:
                    async for _ in changes:
                        self._on_change()

    async def call(
        self, name: str, arguments: Mapping[str, Any], on_progress: Callable[[str], None], ask: forms.Ask | None = None
    ) -> dict[str, Any]:
        """Calls a tool. Raises `TimeoutError` if the server neither answers nor reports progress within its timeout, or
        if the call takes `MAX_CALL_SECONDS` in all.
        """

        async def report(progress: float, total: float | None, message: str | None) -> None:
            if deadline.when() is not None:  # otherwise the user is filling in a form
                self._renew(deadline)
            on_progress(f"{message or f'{progress:g}' + (f' of {total:g}' if total else '')}\n")

        async with asyncio.timeout(MAX_CALL_SECONDS), asyncio.timeout(self._seconds) as deadline:
            self._callers.append(caller := (ask, deadline))
            try:
                return _plain(await self._client.call_tool(name, dict(arguments), _A_DAY, report))
            finally:
                self._callers.remove(caller)

    async def resources(self) -> list[dict[str, Any]]:
        listed = await _all(self._client.list_resources, "resources")
        with suppress(MCPError):
            listed += await _all(self._client.list_resource_templates, "resourceTemplates")
        return listed

    async def read(self, uri: str) -> list[dict[str, Any]]:
        return list(_plain(await self._client.read_resource(uri))["contents"])

    async def prompt(self, name: str, arguments: dict[str, str]) -> list[dict[str, Any]]:
        return list(_plain(await self._client.get_prompt(name, arguments))["messages"])

    async def _enter_first(self, stack: AsyncExitStack) -> Client:
        """Makes the first attempt to connect, and returns the client.

        If an address refuses the POST and its entry has no `type`, the older SSE transport is tried too.
        """
        if not self._entry.url or self._entry.type.lower() == "sse":
            return await self._enter(stack, "legacy")
        try:
            return await self._enter(stack, "auto")
        except Exception:
            if (status := self._status) in (404, 405) and not self._entry.type:
                with suppress(Exception):
                    return await self._enter(stack, "legacy")
            self._status = status
            raise

    async def _enter(self, stack: AsyncExitStack, mode: str) -> Client:
        entry, limit = self._entry, stdio.MAX_MESSAGE_BYTES
        if entry.url:
            has_own = any(name.lower() == "authorization" for name in entry.headers)
            auth = None if has_own else await authorizing.auth_for(self._definition, self._open_url)
            http = httpx2.AsyncClient(headers=entry.headers, auth=auth, timeout=httpx2.Timeout(30, read=None))
            http.event_hooks["response"].append(self._note_status)
            if mode == "legacy":
                transport = sse_client(entry.url, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=limit)
            else:
                await stack.enter_async_context(http)
                transport = streamable_http_client(entry.url, http_client=http, max_sse_event_size=limit)
        else:
            transport = stdio.connect(entry, self._environment, self._on_end)
        client = Client(
            transport,
            mode=mode,
            client_info=types.Implementation(name="orca-daemon", version=__version__),
            read_timeout_seconds=max(self._seconds, 120),
            message_handler=self._take,
            elicitation_callback=self._elicit,
            elicitation_capabilities=types.ElicitationCapability(form=types.FormElicitationCapability()),
            middleware=[self._set_odd_tools_aside],
            validate_tool_results=False,  # by then the tool has run, and the model is better off with what came
            cache=None,
        )
        return await stack.enter_async_context(client)

    async def _elicit(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        """Passes the server's form to the user who made the newest call, and returns the answers.

        The time that the user takes does not count against that call's timeout.
        """
        if not (self._callers and isinstance(params, types.ElicitRequestFormParams)):
            return types.ElicitResult(action="decline")
        ask, deadline = self._callers[-1]
        deadline.reschedule(None)
        try:
            values = await forms.filled(self._name, params.message, params.requested_schema, ask) if ask else None
        finally:
            self._renew(deadline)
        return types.ElicitResult(action="decline" if values is None else "accept", content=values)

    def _renew(self, deadline: asyncio.Timeout) -> None:
        with suppress(RuntimeError):  # the call has ended meanwhile
            deadline.reschedule(asyncio.get_running_loop().time() + self._seconds)

    async def _note_status(self, response: httpx2.Response) -> None:
        self._status = response.status_code

    async def _take(self, message: Any) -> None:
        if isinstance(message, types.ToolListChangedNotification | types.PromptListChangedNotification):
            self._on_change()

    async def _set_odd_tools_aside(self, message: Any, send: Callable[[Any], Awaitable[dict[str, Any]]]) -> Any:
        """Takes malformed tools out of a `tools/list` reply, since one of them makes `mcp` refuse the whole page."""
        result = await send(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        kept = []
        for tool in result["tools"]:
            if flaw_of(tool):
                self._odd_tools.append(tool)
            else:
                kept.append(_essentials(tool))
        return {**result, "tools": kept}


def innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def is_broken(error: BaseException) -> bool:
    """Returns whether `error` means that the connection is lost."""
    return isinstance(innermost(error), ConnectionClosedError | SessionNotFoundError | httpx2.TransportError)


def needs_login(error: BaseException | None) -> oauth.AuthorizationRequiredError | None:
    while error is not None:
        if isinstance(error := innermost(error), oauth.AuthorizationRequiredError):
            return error
        error = error.__cause__
    return None


def explain(error: BaseException) -> str:
    error = innermost(error)
    if isinstance(error, RequestTimeoutError | TimeoutError):
        return "it did not answer in time"
    if isinstance(error, ConnectionClosedError) and error.__cause__:
        error = innermost(error.__cause__)
    return " ".join(str(error)[:600].split()) or type(error).__name__


def _essentials(tool: dict[str, Any]) -> dict[str, Any]:
    """Returns only the fields of `tool` that we use, so that a fault in the others does no harm."""
    hints = tool.get("annotations")
    schema = tool["inputSchema"]
    required = schema.get("required", [])
    if not (isinstance(required, list) and all(isinstance(name, str) for name in required)):
        schema = {key: value for key, value in schema.items() if key != "required"}
    return {
        "name": tool["name"],
        "description": str(tool.get("description") or tool.get("title") or ""),
        "inputSchema": schema,
        "annotations": {"readOnlyHint": isinstance(hints, dict) and hints.get("readOnlyHint") is True},
    }


async def _all(fetch: Callable[..., Awaitable[Any]], key: str) -> list[dict[str, Any]]:
    """Returns up to `MAX_LISTED` items under `key` from all the pages. A repeated cursor ends the listing."""
    items: list[dict[str, Any]] = []
    cursor, seen = None, {None}
    for _ in range(MAX_PAGES):
        page = _plain(await fetch(cursor=cursor))
        items += page[key]
        if (cursor := page.get("nextCursor") or None) in seen or len(items) >= MAX_LISTED:
            break
        seen.add(cursor)
    return items[:MAX_LISTED]


def _plain(result: Any) -> dict[str, Any]:
    return dict(result.model_dump(by_alias=True, mode="json", exclude_none=True))
