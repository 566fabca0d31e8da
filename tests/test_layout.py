"""These tests hold the rules of the source's layout that import-linter and ruff cannot express."""

import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parent.parent
SOURCES = {
    file.relative_to(ROOT).as_posix(): ast.parse(file.read_bytes())
    for package in ("harness", "orca_daemon")
    for file in (ROOT / package).rglob("*.py")
}
HEAVY = {
    "harness.providers.bare": "jinja2",
    "harness.providers.local": "xllamacpp and huggingface_hub",
    "harness.tools.web_text": "bs4 and markdownify",
    "harness.tracer.folder_watch": "ctypes",
    "harness.tracer.seccomp": "ctypes",
    "harness.workspace.files.ignoring": "pathspec",
    "orca_client.chat": "prompt_toolkit and rich",
    "orca_daemon.acp": "agent-client-protocol",
    "orca_daemon.cli.dispatch": "argparse and asyncio, which the relay to the shared daemon does not need",
    "orca_daemon.cli.joined_run": "asyncio, which can load while the shared daemon starts the run",
    "orca_daemon.mcp.authorizing": "mcp",
    "orca_daemon.mcp.link": "mcp",
    "orca_daemon.server.router": "pydantic and httpx2, which the reply to initialize does not need",
    "orca_daemon.session.extensions.answer_schema": "jsonschema",
    "orca_daemon.shared.serving": "pydantic and httpx2, which can load while the first clients connect",
}
"""These modules of ours may be imported inside a function, because each loads the heavy packages named beside it."""


def test_only_what_loads_a_heavy_package_is_imported_inside_a_function():
    late = {
        (file, f"{node.module}.{each.name}")
        for file, tree in SOURCES.items()
        for function in ast.walk(tree)
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.ImportFrom) and node.module.startswith(("harness", "orca_"))
        for each in node.names
    }
    assert late and [pair for pair in late if not pair[1].startswith(tuple(HEAVY))] == []


def test_no_two_classes_have_one_name():
    """Two folders are exempt, because wire models are named after the values that they carry, and each platform has its
    own form of a class.
    """
    homes = defaultdict(list)
    for file, tree in SOURCES.items():
        for node in () if file.startswith(("orca_daemon/protocol/", "harness/platform/")) else tree.body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(file)
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}


def test_the_daemon_has_no_loose_module():
    assert sorted(file.name for file in (ROOT / "orca_daemon").glob("*.py")) == ["__init__.py", "__main__.py"]
