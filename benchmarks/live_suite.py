"""This gives Orca, Pi and Oh My Pi the same tasks with one model, which is the starter model without --base-url."""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import _project
import httpx2
from _agents import Contender, Job, OhMyPi, Orca, Pi
from _installs import editors, isolate
from _proxy import Proxy, Tally
from _tasks import SUITE, TUNING, Task
from platformdirs import user_cache_path

AGENTS: dict[str, type[Contender]] = {"orca": Orca, "pi": Pi, "oh-my-pi": OhMyPi}
CONCLUSIVE = 4
STARTER = {"temperature": 0, "max_tokens": 256, "stop": ["</tool_call>"]}


@dataclass(frozen=True, slots=True)
class Outcome:
    agent: str
    task: str
    passed: bool
    seconds: float
    tally: Tally


def attempt(agent: Contender, task: Task, proxy: Proxy, folder: Path, timeout: float, window: int) -> Outcome:
    """Runs one agent on one task in a fresh project, and returns the outcome. The project is always at the same path,
    because some agents put the path in their prompts and could not otherwise use the server's cache.
    """
    shutil.rmtree(folder, ignore_errors=True)
    _project.write(project := folder / "parcels")
    argv, env = agent.launch(Job(task.prompt, proxy.url, folder / "home", files_only=True, window=window))
    began, quiet, is_late = time.perf_counter(), subprocess.DEVNULL, True
    with suppress(subprocess.TimeoutExpired):
        subprocess.run(argv, cwd=project, env=env, stdin=quiet, stdout=quiet, stderr=quiet, timeout=timeout)
        is_late = False
    seconds = time.perf_counter() - began
    passed = not is_late and not proxy.tally.out_of_turns and task.passes(project, proxy.tally.answer)
    return Outcome(agent.name, task.name, passed, seconds, proxy.tally)


def wilson(passes: int, count: int) -> tuple[float, float]:
    """Returns the 95% Wilson interval for the share of attempts that pass."""
    z = 1.96
    spread = z * math.sqrt(passes * (count - passes) / count + z * z / 4)
    return (passes + z * z / 2 - spread) / (count + z * z), (passes + z * z / 2 + spread) / (count + z * z)


def table(outcomes: Sequence[Outcome], prices: Sequence[float] | None) -> str:
    rows = ["| Agent | Passes | 95% interval | Seconds | Tokens in | Tokens out | Cost | Calls |", "|---" * 8 + "|"]
    for name in dict.fromkeys(each.agent for each in outcomes):
        own = [each for each in outcomes if each.agent == name]
        passes, tallies = sum(each.passed for each in own), [each.tally for each in own]
        sent, received = sum(each.input_tokens for each in tallies), sum(each.output_tokens for each in tallies)
        costs = [each.cost for each in tallies if each.cost is not None]
        costs = [(sent * prices[0] + received * prices[1]) / 1e6] if prices else costs
        cells = [
            name,
            f"{passes} of {len(own)}" + (", inconclusive" if passes < CONCLUSIVE else ""),
            "{:.0%} to {:.0%}".format(*map(abs, wilson(passes, len(own)))),
            *(f"{value:,.0f}" for value in (sum(each.seconds for each in own), sent, received)),
            f"${sum(costs):.4f}" if costs else "not reported",
            str(sum(each.calls for each in tallies)),
        ]
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)


@contextmanager
def starter(window: int) -> Iterator[str]:
    """Serves the starter model on llama.cpp, with a slot for each agent, and yields the server's URL. The script is
    first restarted in a namespace where only loopback can be reached.
    """
    from harness.providers.local import names, progress, store

    gguf = store.fetch(names.STARTER, user_cache_path("orca-daemon") / "models", progress.Progress())
    program = editors.prefix("llama.cpp") / "bin/llama-server"
    isolate()
    argv = program, "-m", gguf, "--jinja", "--port", "8080", "--parallel", "3", "-c", str(3 * window)
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(httpx2.HTTPError):
                    httpx2.get("http://127.0.0.1:8080/health", trust_env=False).raise_for_status()
                    break
                time.sleep(0.2)
            yield "http://127.0.0.1:8080/v1"
        finally:
            server.terminate()


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--base-url", help="a chat-completions server, whose key is OPENAI_API_KEY")
    add("--model", default="starter")
    add("--settings", type=json.loads, metavar="JSON", help='fields of each request; by default {"temperature": 0}')
    add("--agents", nargs="+", choices=AGENTS, default=list(AGENTS))
    add("--repetitions", type=int, default=3)
    add("--timeout", type=float, default=300, metavar="SECONDS")
    add("--minutes", type=float, default=math.inf, help="no task is begun after this long")
    add("--max-turns", type=int, default=8)
    add("--window", type=int, default=32_768)
    add(
        "--prices", type=float, nargs=2, metavar=("IN", "OUT"), help="for a million tokens, if the server gives no cost"
    )
    add("--tuning", action="store_true", help="the separate tasks that descriptions and messages may be tuned on")
    add("--log", type=Path, default=os.devnull, help="gets a line for each run, with its last request")
    return parser.parse_args()


def main() -> None:
    options, outcomes = parse(), list[Outcome]()
    agents = [AGENTS[name]() for name in options.agents]
    settings = {"model": options.model, **(options.settings or ({"temperature": 0} if options.base_url else STARTER))}
    key = options.base_url and os.environ.get("OPENAI_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    with (
        nullcontext(options.base_url) if options.base_url else starter(options.window) as url,
        httpx2.Client(base_url=url, headers=headers, timeout=options.timeout, trust_env=bool(key)) as upstream,
        tempfile.TemporaryDirectory() as folder,
        options.log.open("w") as log,
    ):
        end = time.monotonic() + 60 * options.minutes
        for repetition in range(options.repetitions):
            for number, task in enumerate(TUNING if options.tuning else SUITE):
                if time.monotonic() > end:
                    break
                first = (repetition + number) % len(agents)
                for agent in agents[first:] + agents[:first]:
                    with Proxy(upstream, settings, options.max_turns) as proxy:
                        outcome = attempt(agent, task, proxy, Path(folder, "run"), options.timeout, options.window)
                    outcomes.append(outcome)
                    print(json.dumps(asdict(outcome)), file=log, flush=True)
                    print(task.name, agent.name, "passed" if outcome.passed else "failed", file=sys.stderr)
    print(table(outcomes, options.prices))


if __name__ == "__main__":
    main()
