"""These tests run against an HTTP server that is built on the `mcp` package and speaks the current protocol. The tests
put an OAuth gate of their own in front of the server.
"""

import asyncio
import json
import socket
from urllib.parse import parse_qs

import httpx2
import pytest
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse

from orca_daemon.common.launch import Launch
from orca_daemon.mcp.definitions import definitions
from orca_daemon.mcp.server import McpServer
from support.daemon import eventually
from support.editor import Editor


def gate(app, base):
    async def answer(request):
        match request.url.path:
            case "/mcp":
                challenge = f'Bearer resource_metadata="{base}/resource"'
                return JSONResponse({}, 401, {"WWW-Authenticate": challenge})
            case "/resource":
                return JSONResponse({"resource": f"{base}/mcp", "authorization_servers": [base]})
            case "/.well-known/oauth-authorization-server":
                places = {f"{name}_endpoint": f"{base}/{name}" for name in ("authorization", "token", "registration")}
                can = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
                return JSONResponse({"issuer": base, **places, **can})
            case "/registration":
                return JSONResponse({**await request.json(), "client_id": "id"}, 201)
            case "/authorization":
                return RedirectResponse(
                    f"{request.query_params['redirect_uri']}?code=c&state={request.query_params['state']}"
                )
            case "/token" if parse_qs((await request.body()).decode())["code"] == ["c"]:
                return JSONResponse({"access_token": "the-token", "token_type": "Bearer", "expires_in": 3600})
        return JSONResponse({}, 404)

    async def guarded(scope, receive, send):
        if scope["type"] != "http" or (b"authorization", b"Bearer the-token") in scope["headers"]:
            return await app(scope, receive, send)
        return await (await answer(Request(scope, receive)))(scope, receive, send)

    return guarded


@pytest.fixture
async def url(tmp_path, monkeypatch, request):
    monkeypatch.setenv("ORCA_DAEMON_HOME", str(tmp_path))
    shop = MCPServer("shop")

    @shop.tool()
    async def add(a: int, b: int, context: Context) -> int:
        shop.add_tool(lambda: "new", name="later")
        await context.notify_tools_changed()
        return a + b

    with socket.create_server(("127.0.0.1", 0)) as listener:
        base = f"http://127.0.0.1:{listener.getsockname()[1]}"
        config = uvicorn.Config(
            gate(getattr(shop, getattr(request, "param", "streamable_http_app"))(), base),
            log_level="critical",
            timeout_graceful_shutdown=1,
        )
        web = uvicorn.Server(config)
        serving = asyncio.create_task(web.serve([listener]))
        yield f"{base}/mcp"
        web.should_exit = True
        await serving


async def settled(entry, open_url=None):
    (definition,) = definitions({"shop": entry}, {}, "/", Launch.of_process({}))
    server = McpServer(definition, {}, open_url)
    server.start()
    await server.settled()
    return server


async def test_headers_the_current_protocol_and_its_changes(url, monkeypatch):
    monkeypatch.setenv("TOKEN", "the-token")
    server = await settled({"url": url, "headers": {"Authorization": "Bearer ${TOKEN}"}})
    assert server.state == "ready" and server._link._client.protocol_version >= "2026"
    while "later" not in server.catalogue.specs:  # the subscription may not be in place at the first call
        result = await server.use(lambda link: link.call("add", {"a": 1, "b": 2}, print))
        await asyncio.sleep(0.05)
    assert result["structuredContent"] == {"result": 3}
    await server.close()


async def test_a_login_is_asked_for_and_then_kept(url, tmp_path):
    async def browse(address):
        async def visit():
            async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as browser:
                await browser.get(address)

        visits.append(asyncio.create_task(visit()))

    visits, seen = [], []
    for open_url in (None, browse, None):
        server = await settled({"url": url}, open_url)
        seen.append((server.state, server.error))
        await server.close()
    await asyncio.gather(*visits)
    assert seen == [
        ("needs_login", "it needs a login"),
        ("ready", ""),
        ("ready", ""),
    ]
    assert len(visits) == 1 and "the-token" not in json.dumps(
        [path.read_text() for path in tmp_path.glob("mcp/*.json")]
    )


async def test_a_wrong_token_or_address_says_so(url):
    refused = await settled({"url": url, "headers": {"Authorization": "Bearer wrong"}})
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        down = await settled({"url": f"http://127.0.0.1:{unused.getsockname()[1]}/mcp"})
    assert (refused.state, down.state) == ("failed", "failed") and "401" in refused.error and "onnect" in down.error


@pytest.mark.parametrize("url", ["sse_app"], indirect=True)
@pytest.mark.parametrize("kind", [{"type": "SSE"}, {}])
async def test_the_older_transport(url, kind):
    server = await settled(
        {"url": url.replace("/mcp", "/sse"), "headers": {"Authorization": "Bearer the-token"}, **kind}
    )
    assert (await server.use(lambda link: link.call("add", {"a": 1, "b": 2}, print)))["structuredContent"] == {
        "result": 3
    }
    await server.close()


async def test_an_editor_logs_in_with_a_client_whose_issuer_is_not_given(url, sandbox):
    def log_in():
        sandbox.configure(f'[mcp_servers.shop]\nurl = "{url}"\noauth = {{ clientId = "id" }}')
        editor = Editor(sandbox)
        eventually(lambda: editor.request("orca/status")["mcpServers"][0]["state"] == "needs_login")
        httpx2.get(
            editor.orca("mcp/control", name="shop", action="login")["url"], follow_redirects=True, trust_env=False
        )
        return eventually(lambda: editor.request("orca/status")["mcpServers"][0]["toolCount"])

    assert await asyncio.to_thread(log_in) == 1
