"""This module holds the steps that several of the tests of VS Code take."""

from playwright.sync_api import expect

from support.model_server import tool


def shell(command):
    return tool("shell", command=command)


def back_to_the_editor(code):
    code.page.locator(".editor-group-container.active .tab.active").click()
    expect(code.editor).to_contain_class("focused")


def save(code):
    """Saves the file in front, and returns once VS Code has finished. It would miss an earlier change to the file."""
    expect(tab := code.page.locator(".tab.active.dirty")).to_have_count(1)
    code.keys.press("Control+s")
    expect(tab).to_have_count(0)


def finish(code, text, *steps):
    code.send(text, *steps, f"Did {text}")
    code.sees(f"Did {text}")
    code.is_idle()
