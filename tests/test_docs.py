import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from harness.kernel import Event
from orca_daemon.config.schema import Settings
from orca_daemon.methods import METHODS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [block for page in PAGES for block in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)]


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: str(len(code)))
def test_python_examples_run(sandbox, code):
    env = {**sandbox.env, "ORCA_DAEMON_MODEL": "m", "ORCA_DAEMON_BASE_URL": sandbox.model.url}
    done = subprocess.run([sys.executable, "-c", code], cwd=sandbox.project, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "") and "'error'" not in done.stdout


@pytest.mark.parametrize("text", blocks("toml"), ids=lambda text: str(len(text)))
def test_config_examples_load(sandbox, text):
    sandbox.configure(text)
    assert sandbox.run()[-1]["status"] == "completed"


def test_every_request_event_and_setting_is_documented():
    protocol, configuration = (
        (ROOT / "docs" / name).read_text("utf-8") for name in ("protocol.md", "configuration.md")
    )
    assert [name for name in [*METHODS, *(kind.type for kind in get_args(Event))] if f"`{name}`" not in protocol] == []
    assert [key for key in Settings.model_fields if not re.search(rf"`\[*{key}[].`]", configuration)] == []


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def anchors(page):
    """Returns the anchors that GitHub gives the headings of a page."""
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in re.findall(r"(?m)^#+ (.*)", prose(page))}


@pytest.mark.parametrize(
    "page",
    [*PAGES, ROOT / "CHANGELOG.md", ROOT / "vscode-extension/README.md"],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^)"#]*)#?([^)"]*)', prose(page)):
        file = page.parent / target if target else page
        assert file.exists(), target
        assert not anchor or anchor in anchors(file), f"{target}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name})" not in readme] == []
