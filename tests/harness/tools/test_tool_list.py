"""These tests cover the list of tools that the model is sent, deferred tools, and the arguments of calls."""

import json

import pytest

from harness.context.prompt import system_prompt
from harness.kernel import Tool, ToolCallEvent, ToolSpec
from support.tools import Bench, call


class Deferred(Tool):
    def __init__(self, name, description):
        self.spec = ToolSpec(name, description, {"type": "object"}, deferred=True)


async def names_found(bench, query):
    return [json.loads(line)["name"] for line in (await bench.ok("search_tools", query=query)).splitlines()]


def test_the_prompt_and_the_list_are_small(bench):
    specs = [tool.spec for tool in bench.tools if not tool.spec.deferred]
    functions = [{"name": s.name, "description": s.description, "parameters": s.parameters} for s in specs]
    listed = json.dumps([{"type": "function", "function": function} for function in functions])
    assert len(listed) + len(system_prompt(bench.tools)) < 4200


def test_what_is_deferred_and_what_is_read_only(bench):
    specs = [tool.spec for tool in bench.tools]
    deferred = {"move_file", "delete_file", "apply_patch", "process", "fetch", "python", "subagent", "write_again"}
    assert {spec.name for spec in specs if spec.deferred} - {"bun"} == deferred  # `bun` needs Bun on the PATH
    read_only = {"read_file", "grep", "glob", "read_tool_result", "search_tools", "fetch"}
    assert {spec.name for spec in specs if spec.read_only} == read_only
    assert {spec.name for spec in specs if spec.idempotent} == read_only


async def test_search_tools_returns_schemas(bench):
    assert json.loads(await bench.ok("search_tools", query="move_file"))["parameters"]["required"] == ["path", "to"]
    assert (await names_found(bench, "rename files"))[0] == "move_file"
    assert (await names_found(bench, "remove"))[0] == "delete_file"
    assert "move_file, delete_file" in await bench.ok("search_tools", query="weather")


@pytest.mark.parametrize("query", ["query a postgres database", "get stock prices", "open a calendar event"])
async def test_a_search_for_what_no_tool_does_finds_none(bench, query):
    assert (await bench.ok("search_tools", query=query)).startswith("No tool matches.")


async def test_a_rare_word_outranks_a_common_one(bench):
    tools = [*(Deferred(f"list{n}", "List things") for n in range(50)), Deferred("tracker__listIssues", "")]
    names = await names_found(Bench(bench.root, tools=tools), "list an issue")
    assert (names[0], len(names)) == ("tracker__listIssues", 5)


@pytest.mark.parametrize("arguments", [{"path": "a"}, '{"path": "a"}'], ids=["object", "string"])
async def test_call_tool_is_seen_as_the_tool_that_it_names(bench, arguments):
    bench.put("a")
    assert await bench.ok("call_tool", name="delete_file", arguments=arguments) == "Deleted a."
    (event,) = (event for event in bench.events if isinstance(event, ToolCallEvent))
    assert (event.name, event.arguments) == ("delete_file", {"path": "a"})


async def test_call_tool_is_ordered_like_the_tool_that_it_names(bench):
    move = call("call_tool", name="move_file", arguments={"path": "a", "to": "b"})
    results = await bench.batch(call("write_file", path="a", content="x"), move, call("read_file", path="b"))
    assert results[-1].text == "1|x"


@pytest.mark.parametrize(
    ("name", "arguments", "said"),
    [
        ("read_file", {}, "path: Field required. Call it as read_file(path, offset?, limit?, column?, encoding?)."),
        ("read_file", {"path": "a", "lines": 3}, "lines: Extra"),
        ("read_file", {"path": "a", "offset": -1}, "offset:"),
        ("write_file", {"path": "a", "content": None}, "content: Field required"),
        ("write_file", {"path": "a", "content": {"a": 1}}, "content:"),
        ("edit_file", {"path": ["a"], "old_text": "a", "new_text": "b"}, "path:"),
        ("shell", {"command": "touch a", "timeout": -1}, "timeout:"),
        ("shell", {"command": "touch a", "timeout": "nan"}, "timeout:"),
        ("glob", {"pattern": ""}, "pattern:"),
        ("call_tool", {"name": "absent"}, "no tool named 'absent'"),
        ("call_tool", {"name": "delete_file"}, "Call it as delete_file(path)."),
        ("call_tool", {"name": "delete_file", "arguments": '{"path": '}, "arguments:"),
    ],
)
async def test_bad_arguments_are_explained_and_nothing_runs(bench, name, arguments, said):
    assert said in await bench.refused(name, **arguments)
    assert not list(bench.root.iterdir())


async def test_null_is_absent_and_a_number_may_be_a_string(bench):
    bench.put("a", "x\ny\n")
    assert await bench.ok("read_file", path="a", offset="2", limit=None, encoding=None) == "2|y"
