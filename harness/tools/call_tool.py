"""The `call_tool` tool lets a model call a tool that is not in its list."""

from dataclasses import replace
from typing import Any, ClassVar

from harness.kernel import Call
from harness.tools.base import Arguments, TypedTool

_ARGUMENTS = "arguments", "args", "parameters", "params", "input"


class CallArguments(Arguments):
    name: str
    arguments: dict[str, Any] = {}  # noqa: RUF012 - pydantic copies it


class CallTool(TypedTool[CallArguments]):
    """This tool redirects a call to the tool that the call names, and never runs itself.

    Hooks, the policy, scheduling and events all see the named tool.
    """

    name = "call_tool"
    description = "Call a tool that is not in this list."
    arguments = CallArguments
    other_names: ClassVar = {"name": "tool tool_name", "arguments": " ".join(_ARGUMENTS)}

    def resolve(self, call: Call) -> Call:
        """Returns a call of the named tool. Its arguments may be nested under `arguments`, or stand beside `name`."""
        beside = {key: value for key, value in call.arguments.items() if key not in ("name", "tool", "tool_name")}
        if beside and not any(isinstance(beside.get(key), dict) for key in _ARGUMENTS) and "arguments" not in beside:
            named = {key: value for key, value in call.arguments.items() if key not in beside}
            call = replace(call, arguments={**named, "arguments": beside})
        wanted = self.parse(super().resolve(call).arguments)
        return replace(call, name=wanted.name.removeprefix("functions."), arguments=wanted.arguments)
