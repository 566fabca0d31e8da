import pytest
from playwright.sync_api import expect

from support.daemon import COMMAND, Sandbox
from support.model_server import ModelServer
from support.workbench import browser, workbench


@pytest.fixture(scope="package")
def chromium():
    with browser() as launched:
        yield launched


@pytest.fixture(scope="package")
def shared(chromium, tmp_path_factory):
    with ModelServer() as model:
        sandbox = Sandbox(tmp_path_factory.mktemp("shared"), model)
        sandbox.configure(f'model = "test"\nbase_url = "{model.url}"\n')
        with workbench(chromium, sandbox, {"orca.path": COMMAND}, "--disable-workspace-trust") as made:
            made.load()
            made.show_panel()
            made.sees("Keep typing")
            yield made


@pytest.fixture
def code(shared, tmp_path):
    """The shared workbench, with a new chat and no editor open."""
    shared.model.requests.clear()
    yield shared
    shared.page.screenshot(path=tmp_path / "end.png")
    shared.keys.press("Escape")
    while shared.page.locator(".tabs-container .tab").count():
        shared.command("View: Revert and Close Editor")
        shared.page.wait_for_timeout(150)
    shared.command("Orca: New Chat")
    expect(shared.panel.get_by_role("heading", name="Keep typing")).to_be_visible()
    shared.input.fill("")
