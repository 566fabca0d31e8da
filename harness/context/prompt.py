"""This module builds the system prompt. The prompt is paid for on every turn, so it holds only lines that are
needed.
"""

from collections.abc import Iterable

from harness.kernel import Tool

_INSTRUCTIONS = """\
You are a coding agent. Use the tools to do what the user asks. Make independent calls in one turn.
Look at the code before you change it. Follow the project's conventions, and change no more than the task needs.
Check your work with the project's tests or linters. Do not commit unless asked.
The user may be typing in the same files: keep their changes, and never reset or restore over them.
When the task is done, stop. Answer briefly, and say what you could not check.
Paths are relative to the project folder."""


def system_prompt(tools: Iterable[Tool] = ()) -> str:
    """Returns the system prompt, which names any deferred `tools` with their required arguments.

    The prompt names no folder, so that different projects share a cached prefix.
    """
    specs = (tool.spec for tool in tools if tool.spec.deferred)
    named = [f"{spec.name}({', '.join(spec.parameters.get('required', ()))})" for spec in specs]
    if not named:
        return _INSTRUCTIONS
    return f"{_INSTRUCTIONS}\nMore tools, for call_tool (search_tools has their schemas): {' '.join(named)}"
