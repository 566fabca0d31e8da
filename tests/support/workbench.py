"""This module runs real VS Code (code-server) with the packaged extension, in a real browser."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlencode

from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect, sync_playwright

import editors
from support.daemon import eventually

SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.colorTheme": "Dark Modern",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.tips.enabled": False,
    "chat.disableAIFeatures": True,
    "editor.formatOnSave": True,
    "files.trimTrailingWhitespace": True,
    "workbench.editor.enablePreview": False,
    "editor.minimap.enabled": False,
    "editor.cursorBlinking": "solid",
    "workbench.reduceMotion": "on",
    "editor.quickSuggestions": {"other": False},
    "editor.suggestOnTriggerCharacters": False,
    "files.autoSave": "off",
    "git.enabled": False,
    "telemetry.telemetryLevel": "off",
    "typescript.disableAutomaticTypeAcquisition": True,
    "window.dialogStyle": "custom",
}

WELCOME = "What should we work on?"

expect.set_options(timeout=20_000)


@contextmanager
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=editors.program("chromium"))


@contextmanager
def workbench(chromium, sandbox, machine_settings, *flags):
    prefix, data = editors.prefix("code-server"), sandbox.folder / "code"
    for scope, settings in (("User", SETTINGS), ("Machine", machine_settings)):
        (data / scope).mkdir(parents=True)
        (data / scope / "settings.json").write_text(json.dumps(settings))
    argv = [prefix / "bin/node", prefix / "share/code-server/out/node/entry.js", "--user-data-dir", data]
    argv += ["--extensions-dir", data / "extensions"]
    options = {"env": {**sandbox.env, "EXTENSIONS_GALLERY": "{}"}, "stdout": subprocess.DEVNULL}
    subprocess.run([*argv, "--install-extension", editors.ROOT / "dist/orca.vsix"], check=True, **options)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    argv += ["--auth", "none", "--bind-addr", f"127.0.0.1:{port}", *flags]
    argv += ["--disable-telemetry", "--disable-update-check", "--disable-proxy"]
    with ExitStack() as stack:
        stack.callback(sandbox.close)
        server = subprocess.Popen(argv, start_new_session=True, **options)
        stack.callback(os.killpg, server.pid, signal.SIGKILL)
        eventually(lambda: _is_listening(port), 60)
        context = chromium.new_context(viewport={"width": 1280, "height": 800}, permissions=["clipboard-read"])
        stack.callback(context.close)
        yield Workbench(context.new_page(), sandbox, port)


def bare_path(folder):
    """Makes a folder that has Python and a shell but no daemon, and returns the folder as a value for PATH."""
    folder.mkdir()
    for name in ("sh", "bash", "env", "uname", "ps"):
        (folder / name).symlink_to(shutil.which(name))
    (folder / "python3").symlink_to(os.path.realpath(sys.executable))
    return str(folder)


def _is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


class Workbench:
    def __init__(self, page, sandbox, port):
        self.page, self.sandbox, self.model = page, sandbox, sandbox.model
        self._address = f"http://127.0.0.1:{port}/"
        self.keys = page.keyboard
        self.panel = page.frame_locator("iframe.webview.ready[src*='purpose=webviewView']").frame_locator(
            "#active-frame"
        )
        self.input = self.panel.get_by_label("Prompt", exact=True)
        self.question = self.panel.get_by_role("group", name="Question")
        self.picker = page.locator(".quick-input-widget")
        self.editor = page.locator(".editor-group-container.active .monaco-editor").first

    def load(self, **place):
        self.page.goto(f"{self._address}?{urlencode(place or {'folder': self.sandbox.project})}")
        expect(self.page.get_by_role("tab", name="Orca")).to_be_visible(timeout=90_000)

    def show_panel(self):
        self.page.get_by_role("tab", name="Orca").click()

    def command(self, title):
        """Runs a command from the palette, and opens that again if a late move of the focus has closed it."""
        for attempt in range(5):
            if not (attempt and self.picker.is_visible()):
                self.page.locator(".command-center-center").click()
            try:
                self.picker.locator("input").first.fill(f">{title}", timeout=5000)
                self._row(title).click(timeout=8000)
                return
            except PlaywrightTimeoutError as error:
                if attempt == 4 or "performing click action" in str(error):  # the command may have run
                    raise

    def pick(self, label, typed=None):
        if typed:
            self.picker.locator("input").first.fill(typed)
        self._row(label).click()

    def _row(self, label):
        return self.picker.locator(".monaco-list-row").filter(has=self.page.get_by_text(label, exact=True)).first

    def answer(self, prompt, text):
        expect(self.picker).to_contain_text(prompt)
        self.picker.locator("input").first.fill(text)
        self.keys.press("Enter")

    def open(self, name, content):
        file = self.sandbox.write(name, content)
        self.page.locator(".command-center-center").click()
        self.pick(file.name, typed=str(file))
        expect(self.page.locator(".editor-group-container.active .tab.active")).to_contain_text(file.name)
        expect(self.editor).to_contain_class("focused")
        return file

    def rename_active_file(self, name):
        """Renames the active file in the Explorer, which then shows in place of the Orca panel."""
        self.command("File: Reveal Active File in Explorer View")
        old = self.page.locator(".tab.active .label-name").inner_text()
        expect(self.page.locator(".explorer-folders-view .monaco-list-row.focused")).to_contain_text(old)
        self.keys.press("F2")
        self.page.locator(".explorer-folders-view input").fill(name)
        self.keys.press("Enter")
        expect(self.page.locator(".tab.active")).to_contain_text(name)

    def text(self):
        """Returns the lines that are visible in the active editor, once it has drawn the keys that it was given."""
        self.page.evaluate("() => new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
        lines = self.editor.locator(".view-lines").first.evaluate(
            "all => [...all.children].sort((a, b) => a.offsetTop - b.offsetTop).map(line => line.textContent)"
        )
        return "\n".join(lines).replace("\xa0", " ")

    def button(self, name):
        return self.panel.get_by_role("button", name=name, exact=True)

    def send(self, text, *steps, key="Enter"):
        if steps:
            self.model.play(*steps)
        self.input.fill(text)
        self.input.press(key)

    def sees(self, text):
        expect(self.panel.locator("main")).to_contain_text(text)

    def is_idle(self):
        expect(self.button("Stop (Escape)")).to_be_hidden()

    def mode(self, label):
        self.panel.get_by_role("button", name="Mode:").click()
        self.pick(label)
        expect(self.panel.get_by_role("button", name=f"Mode: {label}")).to_be_visible()
        expect(self.input).to_be_focused()  # which would close a picker that is opened any sooner

    def lenses(self):
        return self.editor.locator(".codelens-decoration:visible")

    def reload(self):
        with self.page.expect_event("load"):
            self.command("Developer: Reload Window")
