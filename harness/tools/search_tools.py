"""The `search_tools` tool finds deferred tools, and returns their schemas."""

import asyncio
import json
from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from harness.kernel import ToolContext, ToolResult, ToolSpec
from harness.tools.base import Arguments, TypedTool
from harness.tools.ranking import Index

MAX_RESULTS = 5
MAX_RESULT_CHARS = 5500
MAX_SCHEMA_CHARS = 30_000


class SearchArguments(Arguments):
    query: str = Field(max_length=2000)


class SearchTools(TypedTool[SearchArguments]):
    name = "search_tools"
    verb = "Find tools"
    kind = "search"
    description = "Find more tools by name or purpose, and get their schemas."
    arguments = SearchArguments
    other_names: ClassVar = {"query": "q name tool search pattern keywords", "": "limit max_results"}
    read_only = True

    _indexed: tuple[list[Sequence[ToolSpec]], Index] | None = None
    """This is the last index that was built, with the catalogues that it covers.

    Every agent of the process shares it, since building a large index takes far longer than a search.
    """

    async def execute(self, arguments: SearchArguments, context: ToolContext) -> ToolResult:
        agent = context.run.agent
        own = [tool.spec for tool in agent.tools.values() if tool.spec.deferred]
        catalogues = [own, *await asyncio.gather(*(source.specs() for source in agent.tool_sources))]
        index = await self._index(catalogues)
        if (found := index.search(arguments.query, MAX_RESULTS)) and index.is_about(arguments.query, found):
            return ToolResult(_listing(found))
        names = f"Tools: {', '.join(spec.name for spec in own[:50]) or 'none'}."
        others = ", ".join(spec.name for spec in found if spec not in own)
        lines = ["No tool matches.", f"These only share a word with the query: {others}." if others else "", names]
        return ToolResult("\n".join(filter(None, [*lines, *(each.describe() for each in agent.tool_sources)])))

    @classmethod
    async def _index(cls, catalogues: list[Sequence[ToolSpec]]) -> Index:

        if cls._indexed is None or cls._indexed[0] != catalogues:
            specs = [spec for catalogue in catalogues for spec in catalogue]
            cls._indexed = catalogues, await asyncio.to_thread(Index, specs) if len(specs) > 50 else Index(specs)
        return cls._indexed[1]


def describe(spec: ToolSpec) -> str:
    schema = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
    return json.dumps(schema, ensure_ascii=False, separators=(",", ":"))[:MAX_SCHEMA_CHARS]


def _listing(found: Sequence[ToolSpec]) -> str:
    """Returns the schemas of the tools in `found`, one to a line.

    The best match always gets its schema. Any other tool whose schema does not fit gets only its name and a few words.
    """
    rows = [describe(found[0])]
    for spec in found[1:]:
        row = describe(spec)
        if sum(map(len, rows)) + len(row) > MAX_RESULT_CHARS - 600:
            row = f"{spec.name}: {' '.join(spec.description[:90].split())} (search for this name to get its schema)"
        rows.append(row)
    return "\n".join(rows)
