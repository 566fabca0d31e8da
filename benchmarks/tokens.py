"""This benchmark counts the tokens that one long session sends, and the share that a provider could serve from its
cache, for Orca and for Pi.

Both agents are put through the same 40 prompts on a copy of this project's `harness`. For each prompt, the model
searches, reads two files, edits one of them twice, and runs a check and `git diff`. Each prompt is a new process that
resumes the session, and before every third prompt the user changes a file that was read. The window is 128,000 tokens.
"""

import itertools
import json
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from _agents import Contender, Job, Orca, Pi
from _installs import ROOT, editors, isolate
from _rig import Batch, Rig, report, rig
from _scenes import commit

PROMPTS = 40
WINDOW = 128_000
CACHED_PRICE = 0.1
"""This is the price of a cached token, as a share of the price of a token that is not cached."""

Parts = list[str]


def work(agent: Contender, project: Path, path: str, other: str) -> list[Batch]:
    """Returns the batches for one prompt. They add a comment to the first function in `path` that has a unique name,
    and then reword the comment.
    """
    text = (project / path).read_text()
    name = next(each for each in re.findall(r"def (\w{5,})\(", text) if text.count(f"def {each}(") == 1)
    line = next(each for each in text.splitlines() if f"def {name}(" in each)
    first, second = (f"{line}  # {remark}" for remark in ("check the callers", "the callers are checked"))
    is_ours = isinstance(agent, Orca)

    def edit(old: str, new: str) -> Batch:
        if is_ours:
            return [("edit_file", {"path": path, "old_text": old, "new_text": new})]
        return [("edit", {"path": path, "edits": [{"oldText": old, "newText": new}]})]

    return [
        [("grep", {"pattern": name}) if is_ours else agent.command(f"grep -rn {name} --include='*.py' .")],
        [(agent.read, {"path": path}), (agent.read, {"path": other})],
        edit(line, first),
        [agent.command(f"python3 -c 'import ast; ast.parse(open(\"{path}\").read())' && echo parsed")],
        edit(first, second),
        [agent.command(f"git diff -- {path}")],
    ]


def session(agent: Contender, model: Rig, prompts: int = PROMPTS) -> list[Parts]:
    """Puts the agent through the prompts, and returns each request as the ordered parts from which a provider builds
    its prompt.
    """
    project, requests = model.project, list[Parts]()
    shutil.copytree(ROOT / "harness", project / "harness", ignore=shutil.ignore_patterns("__pycache__"))
    commit(model)
    files = [
        each.relative_to(project).as_posix() for each in sorted(project.rglob("*.py")) if each.stat().st_size > 4000
    ]
    for number in range(prompts):
        path, other = files[number], files[-1 - number % 15]
        if number % 3 == 2:
            with (project / files[number - 1]).open("a") as file:
                file.write("\n\nLIMIT = 10\n")
        model.play(work(agent, project, path, other))
        job = Job(f"Note in {path} whether its callers are checked.", model.url, model.home, window=WINDOW)
        argv, env = agent.launch(job)
        if number:
            argv.append("--continue")
        subprocess.run(argv, cwd=project, env=env, input=b"", capture_output=True, check=True, timeout=300)
        assert "the callers are checked" in (project / path).read_text(), f"{agent.name} did not edit {path}"
        requests += (list(parts_of(body)) for body in model.bodies)
    return requests


def parts_of(body: bytes) -> Iterator[str]:
    request = json.loads(body)
    yield json.dumps(request.get("tools", []))
    for message in request["messages"]:
        content = message.get("content") or ""
        text = content if isinstance(content, str) else "".join(part["text"] for part in content)
        calls = (
            f"{each['function']['name']} {each['function']['arguments']}" for each in message.get("tool_calls", ())
        )
        yield "\n".join([message["role"], text, *calls])


def broken_prefixes(requests: Sequence[Parts]) -> int:
    """Counts the requests that do not start with the whole of the previous request."""
    return sum(after[: len(before)] != before for before, after in itertools.pairwise(requests))


def figures(requests: Sequence[Parts], counter: Path) -> dict[str, float]:
    """Returns the token counts of `requests`. The whole messages that a request shares with the start of an earlier
    request count as cached.
    """
    texts = list({part for parts in requests for part in parts})
    counted = subprocess.check_output([counter, ROOT / "benchmarks/_count_tokens.py"], input=json.dumps(texts).encode())
    sizes = dict(zip(texts, json.loads(counted), strict=True))
    sent, cached, starts = 0, 0, set[int]()
    for parts in requests:
        keys = list(itertools.accumulate(map(hash, parts), lambda before, part: hash((before, part))))
        sent += sum(sizes[part] for part in parts)
        cached += sum(sizes[part] for part, key in zip(parts, keys, strict=True) if key in starts)
        starts.update(keys)
    turns = [parts for parts in requests if parts[0] != "[]"]  # a request for a summary has no tools
    return {
        "requests": len(requests),
        "summaries": len(requests) - len(turns),
        "brokenPrefixes": broken_prefixes(turns),
        "sent": sent,
        "cachedShare": cached / sent,
        "paidFor": sent - cached * (1 - CACHED_PRICE),
    }


def main() -> None:
    agents, counter = (Orca(), Pi()), editors.python_with("tokenizer", ["mistral-common==1.13.1"])
    isolate()
    found = {}
    for agent in agents:
        with rig() as model:
            model.reports_usage = True
            found[agent.name] = figures(session(agent, model), counter)
    ratios = {f"{name}Ratio": found["orca"][name] / found["pi"][name] for name in ("sent", "paidFor")}
    report({f"{agent}.{name}": value for agent, own in found.items() for name, value in own.items()} | ratios)


if __name__ == "__main__":
    main()
