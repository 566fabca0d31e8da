"""This benchmark counts the tokens that long sessions send and pay for, through Orca and through Pi.

A scripted model with each of four habits works on a copy of this project's `harness`, for 40 prompts of 10 steps on
average. Each prompt is a new process that resumes the session, and before every third prompt the user changes a file.
The window is 200,000 tokens. An argument sets the seed.
"""

import itertools
import json
import random
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from _agents import Contender, Job, Orca, Pi
from _installs import ROOT, editors, isolate
from _programmer import HABITS, Habits, Programmer, Turn
from _rig import Batch, Rig, asks_for_summary, report, rig
from _scenes import commit

WINDOW = 200_000
CACHED, UNCACHED, OUTPUT = 0.1, 1.25, 5
"""These are the prices of a token, as multiples of the plain input price."""
SUMMARY_WORDS = 1200

Parts = list[str]


@dataclass(slots=True)
class Record:
    """A record has each request of a session as the ordered parts from which a provider builds its prompt."""

    requests: list[Parts] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)


def session(
    agent: Contender, model: Rig, habits: Habits, steps: Sequence[int], seed: int = 0, config: str = ""
) -> Record:
    """Puts the agent through one prompt for each number of `steps`."""
    project = model.project
    shutil.copytree(ROOT / "harness", project / "harness", ignore=shutil.ignore_patterns("__pycache__"))
    commit(model)
    programmer = Programmer(agent, project, habits, seed)
    record, turns = Record(counts=programmer.counts), iter(list[Turn]())

    def answer(body: bytes) -> Batch:
        record.requests.append(list(parts_of(body)))
        batch: Batch = ()
        if asks_for_summary(body):
            record.counts["summaries"] += 1
            model.says = "notes " * SUMMARY_WORDS
        else:
            programmer.request = json.dumps(json.loads(body), ensure_ascii=False)
            model.says, batch = next(turns)
        record.answers.append(model.says + json.dumps(batch))
        return batch

    model.script, model.reports_usage = answer, True
    for number, count in enumerate(steps):
        if number % 3 == 2:
            changed = subprocess.check_output(["git", "diff", "--name-only"], cwd=project, text=True).split()
            for name in changed[:1]:
                with (project / name).open("a") as file:
                    file.write(f"\n\nLIMIT_{number} = 10\n")
        turns = programmer.turns(count)
        argv, env = agent.launch(Job(programmer.words(40), model.url, model.home, window=WINDOW, config=config))
        argv += ["--continue"] if number else []
        subprocess.run(argv, cwd=project, env=env, input=b"", capture_output=True, check=True, timeout=300)
        assert next(turns, None) is None, f"{agent.name} did not finish prompt {number}"
    return record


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


def bill(record: Record, size: Callable[[str], int] = len) -> tuple[float, float]:
    """Returns how much was sent, and what was paid. The whole messages that a request shares with the start of an
    earlier request count as cached.
    """
    sent, cached, starts = 0, 0, set[int]()
    for parts in record.requests:
        keys = list(itertools.accumulate(map(hash, parts), lambda before, part: hash((before, part))))
        sent += sum(map(size, parts))
        cached += sum(size(part) for part, key in zip(parts, keys, strict=True) if key in starts)
        starts.update(keys)
    return sent, CACHED * cached + UNCACHED * (sent - cached) + OUTPUT * sum(map(size, record.answers))


def main() -> None:
    agents: list[Contender] = [Orca(), Pi()]
    counter = editors.python_with("tokenizer", ["mistral-common==1.13.1"])
    seed = next((int(each) for each in sys.argv[1:] if each.isdigit()), 0)
    steps, figures = random.Random(seed).choices([2, 5, 8, 25], k=40), dict[str, float]()
    isolate()
    for name, habits in HABITS.items():
        records = []
        for agent in agents:
            with rig() as model:
                records.append(session(agent, model, habits, steps, seed))
        texts = list({text for each in records for text in itertools.chain(each.answers, *each.requests)})
        counted = subprocess.check_output(
            [counter, ROOT / "benchmarks/_count_tokens.py"], input=json.dumps(texts).encode()
        )
        sizes = dict(zip(texts, json.loads(counted), strict=True))
        (sent, paid), (their_sent, their_paid) = (bill(each, sizes.__getitem__) for each in records)
        figures |= {f"{name}.sentRatio": sent / their_sent, f"{name}.paidRatio": paid / their_paid}
        for agent, each in zip(agents, records, strict=True):
            figures[f"{name}.{agent.name}.requests"] = len(each.requests)
            figures[f"{name}.{agent.name}.summaries"] = each.counts["summaries"]
            figures[f"{name}.{agent.name}.extraReadShare"] = each.counts["extraReads"] / each.counts["changes"]
    report(figures)


if __name__ == "__main__":
    main()
