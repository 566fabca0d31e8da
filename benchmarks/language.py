"""This benchmark measures how soon the daemon's own language server answers, and how many tokens a rename costs, in the
source of SymPy.

Tokens are estimated as the daemon estimates them, from the bytes of each call and its result. The model is scripted. To
rename by hand, the model searches once and then makes one `replace_all` edit for each file in one turn, which is the
least that it could do.
"""

import asyncio
import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from _rig import Batch, Rig, report, rig

from harness.context.tokens import estimate
from orca_client import Client

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))
import editors

NAME = "has_variety"
OTHERS = "topological_sort", "gcd_terms", "expand_power_base", "strongly_connected_components"


async def run(model: Rig, batches: list[Batch]) -> tuple[list[float], list[str]]:
    """Runs `batches` in a new daemon, and undoes their changes. Returns the milliseconds for each batch, and the output
    of each call.
    """
    path = os.pathsep.join([model.env["PATH"], *map(str, editors.language_servers())])
    model.play(batches)
    async with Client(model.project, command=model.argv("serve"), env=model.env | {"PATH": path}) as client:
        await client.request("orca/workspace/trust", uri=model.project.as_uri(), trusted=True)
        session = await client.new_session()
        results = [each async for each in session.stream("Go.") if each["type"] == "tool_result"]
        assert not any(each["isError"] for each in results), results
        await client.request("orca/review/undo", sessionId=session.id)
    return model.waits(), [each["output"] for each in results]


def tokens(model: Rig) -> float:
    """Returns the estimated tokens of all the messages that follow the prompt in the last request."""
    return estimate(json.dumps(json.loads(model.bodies[-1])["messages"][2:], ensure_ascii=False))


async def figures(model: Rig) -> dict[str, float]:
    python = editors.python_with("sympy", ["sympy==1.14.0"])
    shutil.copytree(
        next(python.parents[1].glob("lib/*/site-packages/sympy")),
        model.project / "sympy",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    listing = subprocess.run(["grep", "-rlw", NAME, "sympy"], cwd=model.project, capture_output=True, text=True).stdout
    found: dict[str, float] = {
        "files": len([*model.project.rglob("*.py")]),
        "renamedFiles": len(files := listing.split()),
    }
    waits, _ = await run(model, [[("symbols", {"name": each})] for each in (NAME, NAME, *OTHERS)])
    found |= {"firstAnswerMs": waits[0], "sameAgainMs": waits[1], "laterAnswerMs": statistics.median(waits[2:])}
    waits, said = await run(
        model, [[("call_tool", {"name": "rename_symbol", "arguments": {"name": NAME, "new_name": "renamed"}})]]
    )
    assert said[0].startswith(f"Renamed in {len(files)} files"), said
    found |= {"renameMs": waits[0], "renameTokens": tokens(model)}
    edits = [
        ("edit_file", {"path": each, "old_text": NAME, "new_text": "renamed", "replace_all": True}) for each in files
    ]
    await run(model, [[("grep", {"pattern": NAME})], edits])
    return found | {"byHandTokens": tokens(model)}


if __name__ == "__main__":
    with rig() as made:
        report(asyncio.run(figures(made)))
