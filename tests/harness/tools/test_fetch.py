import gzip
import itertools
import threading

import pytest

from harness.extensions import ToolPolicy
from harness.kernel import ToolError
from harness.tools import fetch
from harness.tools.web_text import readable
from support.model_server import Http, ModelServer
from support.tools import Bench

PAGE = """<!doctype html><title>The  guide</title><style>p {}</style><nav><a href="/">Home</a></nav>
<main><h1>Café</h1><script>alert(1)</script><p>Call <code>a_b(*c)</code> &amp; see <a href="../api">the API</a>,
<a href="javascript:go()">this</a>.<p hidden>Unseen<ul><li>one<li>two</ul><pre>if a &lt; b:
    go()</pre><img alt="A chart" src="data:image/png;base64,AAAA"></main><footer>Legal</footer>"""


def serve(server, path, body=b"", kind="text/plain", status=200, **headers):
    server.pages[path] = lambda: Http(body, status, {"Content-Type": kind, **headers})
    return f"http://127.0.0.1:{server.server_port}{path}"


async def test_a_page_becomes_markdown(bench, model):
    url = serve(
        model, "/docs/guide", gzip.compress(PAGE.encode()), "text/html; charset=utf-8", **{"Content-Encoding": "gzip"}
    )
    assert await bench.ok("fetch", url=url) == (
        f"The guide\n\n# Café\n\nCall `a_b(*c)` & see [the API](http://127.0.0.1:{model.server_port}/api),\nthis.\n\n"
        "- one\n- two\n\n```\nif a < b:\n    go()\n```\n\nA chart"
    )


@pytest.mark.parametrize(
    ("body", "kind", "charset"),
    [
        ("<p>Café".encode("latin-1"), "text/html", "iso-8859-1"),
        ('<meta charset="windows-1252"><p>Café'.encode("cp1252"), "text/html", None),
        ("<p>Café".encode("utf-8-sig"), "text/html", None),
        ("<p>Café".encode("utf-16"), "text/html", None),
        ("<p>Café".encode(), "text/html", None),
        ("Café".encode("utf-8-sig"), "application/json", None),
        (("<div>" * 5000 + "Café").encode(), "text/html", "utf-8"),
    ],
    ids=range(7),
)
def test_pages_as_servers_send_them(body, kind, charset):
    assert readable(body, kind, charset, "http://localhost/") == "Café"


async def test_a_long_page_is_capped_and_paged_and_an_endless_one_is_cut(bench, model):
    text = await bench.ok("fetch", url=serve(model, "/long", itertools.repeat(b"line\n" * 20_000)))
    assert text.startswith("[Only the first 5 MB were read.]") and len(text) < 40_000
    assert (await bench.ok("read_tool_result", id="call_0_0", offset=900_000)).startswith("line\n")


async def test_a_slow_page_is_given_up(bench, model, monkeypatch):
    monkeypatch.setattr(fetch, "MAX_SECONDS", 0.5)
    trickle = (b"x" for _ in range(100) if not threading.Event().wait(0.05))
    assert "within 0.5 s" in await bench.refused("fetch", url=serve(model, "/slow", trickle))


async def test_failures_say_what_happened(bench, model):
    assert await bench.refused("fetch", url=serve(model, "/a", b"Gone.", status=404)) == "[HTTP 404 Not Found]\nGone."
    assert "image/png, not text" in await bench.refused("fetch", url=serve(model, "/b", b"\x89PNG", "image/png"))
    twice = serve(model, "/c", gzip.compress(gzip.compress(b"x")), **{"Content-Encoding": "gzip, gzip"})
    assert "not asked for" in await bench.refused("fetch", url=twice)
    assert "more than 10 times" in await bench.refused("fetch", url=serve(model, "/d", status=302, Location="/d"))
    assert "Cannot fetch" in await bench.refused("fetch", url=serve(model, "/f", [b"half", None]))


@pytest.mark.parametrize(
    "url",
    ["file:///a", "file:/a", "mailto:a", "http://", "http://me:pw@localhost/", "localhost:99999", "http://[x", "a b"],
)
def test_what_is_no_web_address(url):
    with pytest.raises(ToolError, match="Not an http"):
        fetch.address(url)


@pytest.mark.parametrize("is_allowed", [True, False])
async def test_the_policy_is_asked_again_only_for_another_host(tmp_path, model, is_allowed):
    asked = []

    async def objection(call, context):
        asked.append(call.arguments["url"])
        return None if is_allowed or len(asked) == 1 else "no"

    with ModelServer() as other:
        end = serve(other, "/end", b"There.")
        serve(model, "/second", status=307, Location=end)
        start = serve(model, "/first", status=301, Location="second")
        bench = Bench(tmp_path, extensions=[ToolPolicy(objection)])
        text = await (bench.ok if is_allowed else bench.refused)("fetch", url=start)
    assert asked == [start, end] and other.connections == is_allowed
    assert text == (f"[Redirected to {end}]\nThere." if is_allowed else f"It redirects to {end}. Denied: no")
