"""This benchmark measures how well and how fast `search_tools` finds a tool, and how much 1,000 tools add to the first
request.

The catalogue comes from real servers, which the first run installs. The queries are model-labelled. `--tune` shows the
tuning queries that miss, and nothing about the test queries.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from _rig import report, rig

from harness.kernel import ToolSpec
from harness.tools.ranking import Index

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))
import mcp_servers

# This MCP server lists the tools in the file that it is given, and does nothing else.
LISTING_SERVER = """
import json, sys
hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "many", "version": "1"}}
results = {"initialize": hello, "tools/list": {"tools": json.load(open(sys.argv[1]))}}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        result = results.get(message["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
"""


@dataclass(frozen=True, slots=True)
class Query:
    split: str
    query: str
    tools: list[str]


def main() -> None:
    installed = mcp_servers.install()
    specs = [spec for name in mcp_servers.SERVERS for spec in catalogue(name, installed.argv(name))]
    rows = json.loads(Path(__file__).with_name("tool_search_queries.json").read_bytes())["queries"]
    queries = [Query(**row) for row in rows]
    if unknown := {tool for query in queries for tool in query.tools} - {spec.name for spec in specs}:
        sys.exit(f"No server has these tools: {sorted(unknown)}")
    index = Index(specs)
    tune, test = ([query for query in queries if query.split == split] for split in ("tune", "test"))
    if "--tune" in sys.argv:
        for query in tune:
            if not is_found(index, query, 5):
                print(query.query, query.tools, [spec.name for spec in index.search(query.query, 5)], sep="\n  ")
        report(quality(index, tune, "tune"))
        return
    figures = {"tools": len(specs), **quality(index, tune, "tune"), **quality(index, test, "test")}
    report({**figures, **speed(copies(specs, 10_000), queries), "growth_1000_tools_bytes": growth(copies(specs, 1000))})


def catalogue(name: str, argv: list[str]) -> list[ToolSpec]:
    with tempfile.TemporaryDirectory() as folder:
        pipe, env = subprocess.PIPE, {"PATH": os.environ["PATH"], "HOME": folder}
        with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, cwd=folder, env=env) as server:
            watchdog = threading.Timer(60, server.kill)
            watchdog.start()
            try:
                tools = list_tools(server)
            finally:
                watchdog.cancel()
                server.kill()
    return [ToolSpec(f"{name}__{tool['name']}", tool.get("description", ""), tool["inputSchema"]) for tool in tools]


def list_tools(server: subprocess.Popen[bytes]) -> list[dict[str, Any]]:
    def send(**message: object) -> None:
        assert server.stdin
        server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        server.stdin.flush()

    def ask(method: str, **params: object) -> Any:
        assert server.stdout
        send(id=f"{method} {params.get('cursor')}", method=method, params=params)
        for reply in map(json.loads, server.stdout):
            if "method" not in reply:
                return reply["result"]
        sys.exit(f"{server.args!r} did not answer {method}.")

    ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "benchmark", "version": "1"})
    send(method="notifications/initialized")
    pages = [ask("tools/list")]
    while cursor := pages[-1].get("nextCursor"):
        pages.append(ask("tools/list", cursor=cursor))
    return [tool for page in pages for tool in page["tools"]]


def is_found(index: Index, query: Query, limit: int) -> bool:
    return any(spec.name in query.tools for spec in index.search(query.query, limit))


def quality(index: Index, queries: Sequence[Query], split: str) -> dict[str, float]:
    found = {limit: sum(is_found(index, query, limit) for query in queries) for limit in (1, 5)}
    shares = {f"{split}_in_first_{limit}_percent": 100 * count / len(queries) for limit, count in found.items()}
    return {f"{split}_queries": len(queries), **shares}


def copies(specs: Sequence[ToolSpec], count: int) -> list[ToolSpec]:
    """Returns `count` tools, made by repeating the real tools under new names, so that each word is as common as in the
    real catalogue.
    """
    return [replace(spec := specs[n % len(specs)], name=f"s{n // len(specs)}_{spec.name}") for n in range(count)]


def speed(specs: Sequence[ToolSpec], queries: Sequence[Query]) -> dict[str, float]:
    """Times the indexing of `specs`, and each query once. A query is timed both by the clock and in CPU time, which
    leaves out waits on a busy machine.
    """
    began = time.perf_counter()
    index = Index(specs)
    figures = {"index_10000_ms": 1000 * (time.perf_counter() - began)}
    clock, cpu = [], []
    for query in queries:
        began, used = time.perf_counter(), time.thread_time()
        index.search(query.query, 5)
        cpu.append(1000 * (time.thread_time() - used))
        clock.append(1000 * (time.perf_counter() - began))
    return figures | {
        "search_10000_median_ms": statistics.median(clock),
        "search_10000_worst_ms": max(clock),
        "search_10000_worst_cpu_ms": max(cpu),
    }


def growth(specs: Sequence[ToolSpec]) -> int:
    """Returns the bytes that an MCP server with `specs` adds to a first request. The figure is the larger of two runs:
    the first checks that the tools can be found, and the second starts with their catalogue cached.
    """
    with rig() as model:
        tools, config = model.project.with_name("tools.json"), model.project.with_name("mcp.json")
        listed = [{"name": s.name, "description": s.description, "inputSchema": s.parameters} for s in specs]
        tools.write_text(json.dumps(listed))
        server = {"command": sys.executable, "args": ["-I", "-c", LISTING_SERVER, str(tools)]}
        config.write_text(json.dumps({"mcpServers": {"many": server}}))

        def first_request(*flags: str) -> int:
            model.bodies.clear()
            argv = model.argv("run", "Go.", *flags)
            subprocess.run(
                argv, cwd=model.project, env=model.env, stdin=subprocess.DEVNULL, capture_output=True, check=True
            )
            return len(model.bodies[0])

        without = first_request()
        model.batches = [[("search_tools", {"query": specs[-1].description[:200]})]]
        cold = first_request("--mcp-config", str(config))
        if b"many__s" not in model.bodies[-1]:
            sys.exit("The configured tools were not found, so the growth would mean nothing.")
        return max(cold, first_request("--mcp-config", str(config))) - without


if __name__ == "__main__":
    main()
