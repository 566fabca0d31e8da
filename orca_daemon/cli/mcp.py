"""`orca-daemon mcp` starts the current folder's MCP servers and shows their state, or logs in to one of them."""

import argparse
import asyncio
import getpass
import sys
import webbrowser

from orca_daemon.addons import plugins
from orca_daemon.common.errors import UsageError
from orca_daemon.common.launch import Launch
from orca_daemon.common.showing import visible
from orca_daemon.config.mcp_files import Input, read_inputs
from orca_daemon.mcp import pool
from orca_daemon.mcp.choices import Choices
from orca_daemon.mcp.server import McpServer
from orca_daemon.services.services import Services


def main(options: argparse.Namespace, launch: Launch) -> int:
    root = launch.environment.working_folder
    services = Services(launch)
    now = services.load_config(root)
    for warning in now.shell_warnings:
        _warn(warning)
    servers, off = plugins.all_servers(root, now, _warn, launch)
    if wanting := next((each for each in servers if each.name == options.login and each.inputs), None):
        declared = read_inputs(root)
        asked = {each: visible(declared.get(each, Input()).description or each) for each in wanting.inputs}
        Choices(root, launch.folders).give({each: _secret(f"{about}: ") for each, about in asked.items()})
        servers, off = plugins.all_servers(root, now, _warn, launch)
    chosen = [each for each in servers if options.login in (None, each.name)]
    if options.login and not any(each.entry.url or each.inputs for each in chosen):
        raise UsageError(f"No MCP server with a url or with inputs is named {options.login!r}.")
    for name in () if options.login else off:
        print(visible(f"{name}  off"))
    if not (chosen or off):
        print("No MCP server is configured.")
    variables = pool.server_variables(services.secrets, launch.environment)
    return asyncio.run(_show([McpServer(each, variables, _open if options.login else None) for each in chosen]))


async def _show(servers: list[McpServer]) -> int:
    try:
        for server in servers:
            server.start()
        for server in servers:
            await server.settled()
            count = server.catalogue.tool_count if server.catalogue else 0
            name = server.name.ljust(max(len(each.name) for each in servers))
            print(visible(f"{name}  {server.state:<11} {count:>5} tools  {server.error}".rstrip()), flush=True)
            if server.needs_user:
                print(visible(f"  Run: orca-daemon mcp --login {server.name}"))
            for odd in server.catalogue.set_aside if server.catalogue else ():
                print(visible(f"  set aside: {odd}"))
        return int(any(server.state != "ready" for server in servers))
    finally:
        await asyncio.gather(*(server.close() for server in servers))


async def _open(url: str) -> None:
    _warn(f"To log in, open this address in a browser on this machine:\n{url}")
    asyncio.get_running_loop().run_in_executor(None, webbrowser.open, url)  # some browsers return only when closed


def _secret(prompt: str) -> str:
    return getpass.getpass(prompt) if sys.stdin.isatty() else sys.stdin.readline().strip()


def _warn(message: str) -> None:
    print(visible(message), file=sys.stderr, flush=True)
