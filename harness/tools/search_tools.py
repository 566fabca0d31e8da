"""Finds deferred tools, and returns their schemas."""

import json

from pydantic import Field

from harness.kernel import ToolContext, ToolResult, ToolSpec
from harness.tools.base import Arguments, TypedTool
from harness.tools.ranking import Index

MAX_RESULTS = 5


class SearchArguments(Arguments):
    query: str = Field(max_length=2000)


class SearchTools(TypedTool[SearchArguments]):
    name = "search_tools"
    description = "Find more tools by name or purpose, and get their schemas."
    arguments = SearchArguments
    read_only = True

    async def execute(self, arguments: SearchArguments, context: ToolContext) -> ToolResult:
        specs = [tool.spec for tool in context.run.agent.tools.values() if tool.spec.deferred]
        if found := Index(specs).search(arguments.query, MAX_RESULTS):
            return ToolResult("\n".join(map(_describe, found)))
        return ToolResult(f"No tool matches. There are: {', '.join(spec.name for spec in specs[:50]) or 'none'}.")


def _describe(spec: ToolSpec) -> str:
    schema = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
    return json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
