"""This module wraps a tool of an MCP server, so that the model can call it."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from harness.kernel import Call, Concurrency, Json, Parallel, Serial, Tool, ToolContext, ToolError, ToolResult, ToolSpec
from harness.tools.habits import with_types
from harness.tools.search_tools import describe
from orca_daemon.mcp import results
from orca_daemon.mcp.catalogue import LIST_RESOURCES, Catalogue
from orca_daemon.mcp.server import McpServer
from orca_daemon.policy.requirements import MayRunProject

AskFor = Callable[[ToolContext, str, Sequence[str]], Awaitable[str | None]]
"""This callback puts a question with choices to the user, on behalf of a tool call.

It returns the answer, or None if the user declines or nobody is there.
"""


class McpTool(Tool, MayRunProject):
    """This is one tool of an MCP server.

    It can be made before the server has started, and checks that the server really has the tool when it is run.
    """

    def __init__(self, server: McpServer, name: str, may_overlap: bool, ask: AskFor) -> None:
        self._ask = ask
        self._may_overlap = may_overlap
        known = server.catalogue.specs.get(name) if server.catalogue else None
        self.spec = known or ToolSpec(f"{server.name}__{name}", "", {}, deferred=True)
        self._server = server
        self._name = name

    def resolve(self, call: Call) -> Call:
        meant = with_types(call.arguments, self.spec.parameters)
        return call if meant == call.arguments else replace(call, arguments=meant)

    def classify(self, arguments: Json) -> Concurrency:
        if not self._server.definition.entry.offers(self._name):
            raise ToolError(f"The user has turned {self.spec.name} off.")
        if self._server.state == "ready" and self._server.catalogue:  # so that nobody is asked about a bad call
            self._check(self._server.catalogue, arguments)
        return Parallel(after_keyed=True) if self.spec.read_only or self._may_overlap else Serial()

    def may_run_project(self, root: str) -> bool:
        return self._server.definition.may_run_project(root)

    async def run(self, arguments: Json, context: ToolContext) -> ToolResult:
        server, catalogue = self._server, await self._server.ready()
        if known := catalogue.specs.get(self._name):  # its server may not have been up when the call was resolved
            arguments = with_types(arguments, known.parameters)
        self._check(catalogue, arguments)
        if self._name not in catalogue.resource_tools:
            ask = partial(self._ask, context)
            return results.of_call(
                await server.use(lambda link: link.call(self._name, arguments, context.progress, ask))
            )
        if self._name == LIST_RESOURCES:
            listed = await server.use(lambda link: link.resources())
            return ToolResult("\n".join(map(results.describe_resource, listed)) or "There are none.")
        return results.of_blocks(await server.use(lambda link: link.read(arguments["uri"])))

    def _check(self, catalogue: Catalogue, arguments: Json) -> None:
        if (spec := catalogue.specs.get(self._name)) is None:
            raise ToolError(f"The MCP server {self._server.name} has no tool {self._name!r}. Use search_tools.")
        if self.spec.read_only and not spec.read_only:
            raise ToolError(f"{spec.name} is no longer read-only, so it did not run.")
        if faults := _faults(spec.parameters, arguments):
            raise ToolError(f"Bad arguments. {'; '.join(faults)}. The schema:\n{describe(spec)}")


def _faults(schema: Json, arguments: Json) -> list[str]:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    with suppress(Exception):  # a schema that cannot be applied leaves the checking to the server
        kind = validators.validator_for(dict(schema), Draft202012Validator)
        errors = kind(dict(schema), registry=Registry()).iter_errors(dict(arguments))  # fetches no `$ref`
        return [f"{'.'.join(map(str, e.absolute_path)) or 'arguments'}: {e.message[:200]}" for e in islice(errors, 5)]
    return []
