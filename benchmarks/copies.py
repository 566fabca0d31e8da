"""This benchmark measures how soon an isolated session has its copy, compared with `git worktree add`. It also measures
how much eight busy isolated sessions delay other requests.

The repository has 5,000 files, five of them changed and five untracked.
"""

import asyncio
import shutil
import statistics
import time

from _rig import Batch, Rig, report, rig
from recording import fill, git

from orca_client import Client

ROUNDS = 9
SESSIONS = 8
TURNS = 20


async def isolated(client: Client) -> str:
    return str((await client.request("orca/session/new", isolated=True))["sessionId"])


async def readiness(model: Rig, client: Client) -> dict[str, float]:
    ours, theirs = [], []
    for _ in range(ROUNDS):
        theirs.append(git(model.project, "worktree", "add", "-q", "--detach", str(tree := model.home / "tree")))
        shutil.rmtree(tree)
        git(model.project, "worktree", "prune")
        began = time.perf_counter()
        session_id = await isolated(client)
        ours.append((time.perf_counter() - began) * 1e3)
        await client.request("orca/session/close", sessionId=session_id)
    copy_ms, worktree_ms = statistics.median(ours), statistics.median(theirs)
    return {"copyMs": copy_ms, "worktreeMs": worktree_ms, "copyRatio": copy_ms / worktree_ms}


async def responsiveness(model: Rig, client: Client) -> dict[str, float]:
    """Returns how long `orca/status` takes while isolated sessions make their copies, work in them and apply their
    changes. The model takes 0.2 s to write each call.
    """

    def script(body: bytes) -> Batch:
        if (turn := body.count(b'"role":"assistant"')) == TURNS:
            return []
        path = f"package_1/module_1000/{1000 + turn // 2}.py"
        return [("shell", {"command": f"echo {turn} >> {path}"}) if turn % 2 else ("read_file", {"path": path})]

    async def work() -> None:
        session_id = await isolated(client)
        end = await client.request("orca/session/prompt", sessionId=session_id, text="Go.")
        assert end["status"] == "completed"
        assert not (await client.request("orca/session/apply", sessionId=session_id))["conflicts"]

    model.script, model.writing_seconds, waits = script, 0.2, []
    working = asyncio.gather(*(work() for _ in range(SESSIONS)))
    while not working.done():
        began = time.perf_counter()
        await client.status()
        waits.append((time.perf_counter() - began) * 1e3)
        await asyncio.sleep(0.005)
    await working
    return {"statusMedianMs": statistics.median(waits), "statusP99Ms": statistics.quantiles(waits, n=100)[-1]}


async def figures(model: Rig) -> dict[str, float]:
    fill(project := model.project, 5000)
    for arguments in ("init", "-q"), ("add", "-A"), ("commit", "-qm", "all"), ("gc", "-q"):
        git(project, *arguments)
    for number in range(5):
        for name in f"{number}.py", f"new{number}.py":
            (project / "package_0/module_0" / name).write_text("changed\n")
    await asyncio.sleep(2)
    git(project, "status", "--porcelain")
    async with Client(project, command=model.argv("serve"), env=model.env) as client:
        await client.status()
        return await readiness(model, client) | await responsiveness(model, client)


if __name__ == "__main__":
    with rig() as made:
        report(asyncio.run(figures(made)))
