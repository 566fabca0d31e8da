import shutil
from contextlib import suppress

import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect

from support.daemon import COMMAND, Sandbox
from support.git import commit_all
from support.model_server import ModelServer
from support.workbench import WELCOME, browser, workbench


@pytest.fixture(scope="package")
def chromium():
    with browser() as launched:
        yield launched


@pytest.fixture(scope="package")
def shared(chromium, tmp_path_factory):
    with ModelServer() as model:
        sandbox = Sandbox(tmp_path_factory.mktemp("shared"), model)
        sandbox.configure(f'mode = "ask"\nmodel = "test"\nbase_url = "{model.url}"\n')
        sandbox.write(".vscode/settings.json", "{}")  # VS Code is slow to watch one that is made later
        with workbench(chromium, sandbox, {"orca.path": COMMAND}, "--disable-workspace-trust") as made:
            made.load()
            made.show_panel()
            made.sees(WELCOME)
            yield made


@pytest.fixture
def code(shared, tmp_path, request):
    """Yields the shared workbench, with a new chat in the mode `ask`, nothing to review and no editor open."""
    shared.model.requests.clear()
    failures = request.session.testsfailed
    yield shared
    if request.session.testsfailed > failures:
        shared.page.screenshot(path=tmp_path / "end.png")
    shared.keys.press("Escape")
    close_tabs(shared)
    if shared.page.locator(".notification-toast, .codicon-bell-dot").count():
        shared.command("Notifications: Clear All Notifications")
    for name in "Keep all changes", "Keep the changes of other chats":
        if shared.button(name).is_visible():
            with suppress(PlaywrightTimeoutError):  # the changes of a buffer that was reverted go by themselves
                shared.button(name).click(timeout=5000)
            expect(shared.button(name)).to_be_hidden()
    button = shared.page.locator(".part.sidebar .title-actions").get_by_role("button", name="New Chat").first
    button.click() if button.is_visible() else shared.command("Orca: New Chat")
    expect(shared.panel.get_by_role("heading", name=WELCOME)).to_be_visible()
    shared.input.fill("")
    if not shared.panel.get_by_role("button", name="Mode: Ask First").is_visible():
        shared.mode("Ask First")
    close_tabs(shared)  # the extension may have been opening one


def close_tabs(code):
    while code.page.locator(".tabs-container .tab").count():
        code.command("View: Revert and Close Editor")
        code.page.wait_for_timeout(150)


@pytest.fixture
def repository(code):
    commit_all(code.sandbox.project)
    yield
    shutil.rmtree(code.sandbox.project / ".git")
