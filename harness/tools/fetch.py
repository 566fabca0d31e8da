"""The `fetch` tool downloads a web page and returns it as text."""

import asyncio
import re
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from harness import network
from harness.environment import Environment
from harness.kernel import Concurrency, Json, Parallel, ToolContext, ToolError, ToolResult
from harness.tools.base import Arguments, WorkspaceTool

if TYPE_CHECKING:
    import httpx2

MAX_BYTES = 5_000_000
MAX_SECONDS = 30
MAX_REDIRECTS = 10

_SCHEME = re.compile(r"\s*[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.IGNORECASE)  # but not `localhost:3000`
_HOST = re.compile(rb"[\w.:-]+")
_HEADERS = {
    "Accept": "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5",
    "Accept-Encoding": "gzip",
    "User-Agent": "orca-daemon",
}


class FetchArguments(Arguments):
    url: str = Field(min_length=1, max_length=8000)


class Fetch(WorkspaceTool[FetchArguments]):
    name = "fetch"
    verb = "Fetch"
    kind = "fetch"
    description = "Download a web page or URL, such as online documentation, and read it as text."
    arguments = FetchArguments
    other_names: ClassVar = {"url": "uri address link", "": "prompt format"}
    read_only = True
    deferred = True

    def classify(self, arguments: Json) -> Concurrency:
        return Parallel()

    async def execute(self, arguments: FetchArguments, context: ToolContext) -> ToolResult:
        url = asked = address(arguments.url)
        for _ in range(MAX_REDIRECTS + 1):
            response, body = await _get(url, self.workspace.environment)
            if not response.has_redirect_location:
                break
            previous, url = url, address(str(url.join(response.headers["Location"])))
            if host_of(url) != host_of(previous) and (refusal := await context.check({"url": str(url)})):
                return ToolResult(f"It redirects to {url}. {refusal.text}", True)
        else:
            raise ToolError(f"It redirects more than {MAX_REDIRECTS} times.")
        from harness.tools.web_text import readable

        kind = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        text = await asyncio.to_thread(readable, body[:MAX_BYTES], kind, response.charset_encoding, str(url))
        notes = []
        if not response.is_success:
            notes.append(f"[HTTP {response.status_code} {response.reason_phrase}]")
        if url != asked:
            notes.append(f"[Redirected to {url}]")
        if len(body) > MAX_BYTES:
            notes.append(f"[Only the first {MAX_BYTES // 10**6} MB were read.]")
        text = self.workspace.secrets.mask("\n".join([*notes, text or "(no text)"]))
        return ToolResult(
            self.workspace.outputs.cap(context.session_id, context.call_id, text), not response.is_success
        )


def address(text: str) -> "httpx2.URL":
    """Parses `text` as an http or https address without a password, or raises `ToolError`.

    A policy must parse an address with this function, so that it judges the very host that is contacted.
    """
    import httpx2

    try:
        url = httpx2.URL(text.strip() if _SCHEME.match(text) else f"https://{text.strip()}")
        is_valid = (
            url.scheme in ("http", "https")
            and _HOST.fullmatch(url.raw_host)
            and not url.userinfo
            and (url.port or 0) < 65536
        )
    except (httpx2.InvalidURL, ValueError):
        is_valid = False
    if not is_valid:
        raise ToolError(f"Not an http or https address without a password: {text[:200]!r}")
    return url


def host_of(url: "httpx2.URL") -> str:
    """Returns the host of `url`, with its port unless that is the scheme's default.

    The host is in ASCII, so that a look-alike name can be told from the real name.
    """
    name = url.raw_host.decode("ascii").rstrip(".")
    return (f"[{name}]" if ":" in name else name) + (f":{url.port}" if url.port else "")


async def _get(url: "httpx2.URL", environment: Environment) -> tuple["httpx2.Response", bytes]:
    """Sends a GET request, and returns the response and its body, which is cut off a little past `MAX_BYTES`.

    Each request has its own client, so no cookie is kept.
    """
    import httpx2

    try:
        async with asyncio.timeout(MAX_SECONDS):
            # Loading the certificates would stall the event loop, so a thread does it.
            trusted = await asyncio.to_thread(network.tls_context, environment)
            proxy = network.proxy_for(url.scheme, url.netloc.decode(), environment)
            client = httpx2.AsyncClient(verify=trusted, proxy=proxy, trust_env=False, timeout=None)
            async with client, client.stream("GET", url, headers=_HEADERS) as response:
                return response, b"" if response.has_redirect_location else await _body(response)
    except TimeoutError:
        raise ToolError(f"{host_of(url)} did not send the page within {MAX_SECONDS} s.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise ToolError(f"Cannot fetch from {host_of(url)}: {str(error) or type(error).__name__}") from None


async def _body(response: "httpx2.Response") -> bytes:
    # One layer of gzip grows a piece a thousandfold at most. Other encodings, or several layers, have no such bound.
    if (encoding := response.headers.get("Content-Encoding", "gzip").lower()) not in ("gzip", "identity", ""):
        raise ToolError(f"The page came in an encoding that was not asked for: {encoding[:50]}.")
    body = bytearray()
    async for piece in response.aiter_bytes():
        body += piece[: MAX_BYTES + 1 - len(body)]
        if len(body) > MAX_BYTES:
            break
    return bytes(body)
