"""This module lists what the manual lets programs depend on, a fact to a line. Run it to record new facts in
surface.txt.
"""

import argparse
import inspect
import json
import re
from functools import cache
from importlib import import_module
from pathlib import Path

from harness import Workspace, core_tools
from harness.kernel import Extension, Tool
from harness.tools import Subagent
from harness.tools.interpreters import Bun
from orca_daemon.addons.memory.tool import Memory
from orca_daemon.cli.parser import make_parser
from orca_daemon.common.launch import Launch
from orca_daemon.config.schema import Rules, Settings
from orca_daemon.protocol import worker

ROOT = Path(__file__).parents[2]
RELEASED = Path(__file__).with_name("surface.txt")
NEEDS = " needs "
"""This word marks a fact that says what a caller must pass. Such a fact may go away, but nothing that is released may
gain such a fact.
"""

PACKAGES = [
    "harness",
    *(
        f"harness.{name}"
        for name in [
            "context",
            "extensions",
            "kernel",
            "providers",
            "providers.bare",
            "providers.local",
            "tools",
            "workspace",
        ]
    ),
    "orca_client",
]
CONTRACTS = "harness.kernel"
"""Every name in this package counts as public, because the manual sends the authors of tools, extensions and models to
the package's docstrings.
"""

SHOWN_FOR_OTHER_REASONS = {
    "ContextBudget": {"window_tokens"},
    "LocalModel": {"problems"},
    "Subagent": {*vars(Subagent), *vars(Tool), "arguments", "kind", "read_only", "run", "spec", "verb"},
    "Workspace": {"editor", "files", "hidden_variables", "processes", "search"},
}
"""The manual shows these words as code, but as a setting, a tool's name or the like, and not as members of the class
that they are listed under.
"""


def facts():
    return {*_python(), *_command("orca-daemon", make_parser()), *_protocol(), *_names()}


def broken(released, current):
    owners = {line.partition(" ")[0] for line in released}
    gone = [line for line in released - current if NEEDS not in line]
    return sorted(gone + [line for line in current - released if NEEDS in line and line.partition(" ")[0] in owners])


def _python():
    for package in PACKAGES:
        for name in (module := import_module(package)).__all__:
            value, full = getattr(module, name), f"{package}.{name}"
            if package == "harness":  # it only repeats names of its subpackages
                yield full
                continue
            yield from _callable(full, value)
            for member in _members(value) if inspect.isclass(value) else ():
                if _is_public(full, member):
                    yield from _member(full, value, member)


@cache
def shown_names():
    """Returns each word that the user's manual shows as code, in an example or between backticks."""
    pages = [page for page in (ROOT / "docs").glob("*.md") if page.stem not in ("architecture", "performance")]
    code = [
        each for page in pages for each in re.findall(r"(?ms)```.*?```|`[^`\n]+`|^    [^\n]+", page.read_text("utf-8"))
    ]
    return set(re.findall(r"\w+", " ".join([*code, (ROOT / "examples/backend_mlx.py").read_text("utf-8")])))


def _is_public(owner, name):
    unrelated = SHOWN_FOR_OTHER_REASONS.get(owner.rpartition(".")[2], set())
    return owner.startswith(CONTRACTS) or name in shown_names() - unrelated


def _members(kind):
    bases = [each for each in kind.__mro__ if each.__module__.startswith(("harness", "orca_client"))]
    names = {name for each in bases for name in (*vars(each), *inspect.get_annotations(each)) if name[0] != "_"}
    names |= {name for each in bases for name in re.findall(r"self\.([a-z]\w*)(?::[^=]+)? = ", inspect.getsource(each))}
    if kind not in (Extension, Tool) and Extension in bases:
        names -= set(vars(Extension))  # the hooks that an extension uses are not a promise
    return names - {"memo"}


def _member(owner, kind, name):
    value = getattr(kind, name, None)
    yield from _callable(f"{owner}.{name}", value) if inspect.isfunction(value) else [f"{owner}.{name}"]


def _callable(name, value):
    yield name
    if inspect.isclass(value):
        value = None if getattr(value, "_is_protocol", False) else value.__init__
    if not inspect.isfunction(value):
        return
    if inspect.iscoroutinefunction(value):
        yield f"{name} is async"
    for place, each in enumerate(p for p in inspect.signature(value).parameters.values() if p.name != "self"):
        if each.default is not each.empty and not _is_public(name, each.name):
            continue
        is_variadic = each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        yield f"{name} takes {each.name}" + (f" at {place}" if each.kind <= each.POSITIONAL_OR_KEYWORD else "")
        if each.default is each.empty and not is_variadic:
            yield f"{name}{NEEDS}{each.name}"


def _command(name, parser):
    yield name
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            yield from (fact for word, each in action.choices.items() for fact in _command(f"{name}:{word}", each))
            continue
        for flag in action.option_strings or [action.dest]:
            yield from (f"{name} takes {flag} {choice}".rstrip() for choice in ("", *(action.choices or ())))
            if action.required:
                yield f"{name}{NEEDS}{flag}"


def _protocol():
    schema = json.loads((ROOT / "docs/protocol.schema.json").read_bytes())
    shapes = schema["$defs"]
    events = [shapes[each["$ref"].rpartition("/")[2]] for each in shapes["Event"]["oneOf"]]

    def walk(path, shape, is_sent_to_us):
        if "$ref" in shape:
            if (name := shape["$ref"].rpartition("/")[2]) not in ("Event", "JsonValue") and shapes[name] not in events:
                yield from walk(path, shapes[name], is_sent_to_us)
            return
        yield from (f"{path} is {each}" for each in shape.get("enum") or filter(None, [shape.get("type")]))
        for each in (*shape.get("anyOf", ()), *shape.get("oneOf", ())):
            yield from walk(path, each, is_sent_to_us)
        if "items" in shape:
            yield from walk(f"{path}[]", shape["items"], is_sent_to_us)
        for field, each in shape.get("properties", {}).items():
            yield f"{path}.{field}"
            yield from walk(f"{path}.{field}", each, is_sent_to_us)
        yield from (f"{path}{NEEDS if is_sent_to_us else ' always has '}{each}" for each in shape.get("required", ()))

    for method, message in schema["messages"].items():
        for side in message.keys() - {"sender"}:
            yield from walk(f"{method}:{side}", message[side], (side == "params") == (message["sender"] == "client"))
    for event in events:
        yield from walk(f"event:{event['properties']['type']['const']}", event, False)


def _names():
    workspace = Workspace(ROOT)
    for spec in (
        tool.spec
        for tool in (*core_tools(workspace), Memory(workspace, Launch.of_process({})))
        if not isinstance(tool, Bun)
    ):
        yield from (f"tool:{spec.name} takes {each}" for each in spec.parameters["properties"])
        yield from (f"tool:{spec.name}{NEEDS}{each}" for each in spec.parameters["required"])
    for model in (Settings, Rules, *(v for k, v in vars(worker).items() if k.endswith(("Params", "Result")))):
        yield from (f"{model.__name__} has {each}" for each in model.model_fields)
    manifest = json.loads((ROOT / "vscode-extension/package.json").read_bytes())["contributes"]
    yield from (f"vscode has {each['command']}" for each in manifest["commands"])
    yield from (f"vscode has {each}" for each in manifest["configuration"]["properties"])
    commands = (ROOT / "clients/nvim/lua/orca/commands.lua").read_text("utf-8").partition("local COMMANDS")[2]
    yield from (f"neovim has {each}" for each in re.findall(r'^  (?:\[")?([\w-]+)(?:"\])? = ', commands, re.MULTILINE))


if __name__ == "__main__":
    known = set(RELEASED.read_text("utf-8").splitlines()) if RELEASED.exists() else set()
    if breaks := broken(known, facts()):
        raise SystemExit("\n".join(["These would break programs:", *breaks]))
    RELEASED.write_text("".join(f"{line}\n" for line in sorted(facts())), "utf-8")
