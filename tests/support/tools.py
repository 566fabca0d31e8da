"""This module lets tests use the core tools as a model does: through an agent, on real files."""

import asyncio
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from harness import Agent, Transcript, Workspace, core_tools
from harness.extensions import EventStream, Truncation
from harness.kernel import ToolMessage
from harness.providers import ScriptedModel
from support.systems import IS_ROOT, skip_if_for_bash

call = ScriptedModel.call

needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")
not_as_root = pytest.mark.skipif(IS_ROOT, reason="root may do anything")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


class Bench:
    """A bench is one session in one folder. Each batch continues the same transcript."""

    def __init__(self, root, workspace=None, extensions=(), tools=(), subagent=None):
        self.root = Path(root)
        self.workspace = workspace or Workspace(root)
        self.transcript = Transcript()
        self.events = []
        self.tools = [*core_tools(self.workspace, subagent=subagent), *tools]
        self.extensions = [*extensions, Truncation(self.workspace.outputs), EventStream(self.events.append)]

    def put(self, name, data=b""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    def results(self):
        return [message.result for message in self.transcript.messages if isinstance(message, ToolMessage)]

    async def batch(self, *calls):
        skip_if_for_bash(each.name for each in calls)
        agent = Agent(ScriptedModel(calls, "Done."), tools=self.tools, extensions=self.extensions)
        await agent.run("Go on.", self.transcript)
        return self.results()[-len(calls) :]

    async def ok(self, name, /, **arguments):
        (result,) = await self.batch(call(name, **arguments))
        assert not result.is_error, result.text
        return result.text

    async def refused(self, name, /, **arguments):
        (result,) = await self.batch(call(name, **arguments))
        assert result.is_error, result.text
        return result.text

    async def edit(self, path, old, new, **more):
        """Reads the file and then edits it, and returns the text of the edit's result. Both calls must succeed."""
        await self.ok("read_file", path=path)
        return await self.ok("edit_file", path=path, old_text=old, new_text=new, **more)


def python(root, body, **options):
    """Starts a process that runs `body` as a coroutine, with a `bench` in `root`."""
    modules = "asyncio, os, resource, sys" if "resource." in body else "asyncio, os, sys"  # Windows has no `resource`
    head = f"import {modules}\nfrom support.tools import Bench, call\nasync def main(bench):\n"
    code = f"{head}{textwrap.indent(textwrap.dedent(body), '    ')}\nasyncio.run(main(Bench(sys.argv[1])))"
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])} | options.pop("env", {})
    return subprocess.Popen([sys.executable, "-c", code, root], env=variables, text=True, **options)


async def until(condition):
    """Polls `condition` until it is true. Use this function to wait for something that happens in another process. The
    time limit only ends a test that has already failed.
    """
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


async def pid_in(path):
    await until(lambda: path.exists() and path.read_text().endswith("\n"))
    return int(path.read_text())
