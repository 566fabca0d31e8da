from pathlib import Path

import _project
import httpx2
import pytest
from _agents import Orca
from _proxy import Proxy
from _tasks import SUITE, TUNING
from live_suite import attempt, table, wilson

from support.daemon import COMMAND
from support.model_server import END, delta, edit, tool, usage

TASKS = {task.name: task for task in SUITE}


def test_no_task_passes_untouched_or_by_repeating_its_prompt_or_the_project(tmp_path):
    _project.write(tmp_path)
    assert len(TASKS) == 16 and not {task.prompt for task in SUITE} & {task.prompt for task in TUNING}
    for task in SUITE + TUNING:
        assert not task.passes(tmp_path, "") and not task.passes(tmp_path, task.prompt), task.name
    assert not TASKS["compare-configs"].passes(tmp_path, _project.files()["config/staging.ini"])
    assert TASKS["compare-configs"].passes(tmp_path, "It is **Timeout**.")
    (tmp_path / "README.md").write_text("")
    assert not TASKS["compare-configs"].passes(tmp_path, "timeout")


def test_the_proxy_sets_the_sampling_counts_and_limits_turns(tmp_path, model):
    def run(max_turns):
        read, change = tool("read_file", path="src/mailer.py"), edit("src/mailer.py", "LIMIT = 3", "LIMIT = 7")
        model.play(read, change, delta("stop", content="Done.") + usage(900, 5, cost=0.25) + END)
        with httpx2.Client(base_url=model.url) as upstream, Proxy(upstream, {"seed": 1}, max_turns) as proxy:
            return attempt(Orca(Path(COMMAND)), TASKS["edit-constant"], proxy, tmp_path / "run", 60, 32_768)

    passed, stopped = run(3), run(2)
    assert passed.passed and not stopped.passed and stopped.tally.out_of_turns and len(model.requests) == 5
    assert set(model.requests[0]) == {"messages", "tools", "seed", "stream", "stream_options"}
    assert "shell" not in str(model.requests[0])
    row = table([passed, stopped], None).split("\n")[-1]
    assert row.startswith("| orca | 1 of 2, inconclusive | 9% to 91% |") and row.endswith("| 900 | 5 | $0.2500 | 4 |")


def test_the_interval_is_wilsons():
    assert wilson(8, 16) == pytest.approx((0.28, 0.72), abs=0.001)
