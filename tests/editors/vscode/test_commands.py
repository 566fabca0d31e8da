"""These tests run the agent's commands while the user types, with auto-save and with format-on-save."""

import json
import re
import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from support.daemon import eventually
from support.model_server import edit, tool

from .steps import back_to_the_editor, finish, save, shell

pytestmark = pytest.mark.editors

TEXT = "top\n\n\nold\n"


def set_auto_save(code, is_on):
    """Changes the setting for auto-save, and returns once the open file follows the new setting."""

    def has_taken_effect():
        settings = {"files.autoSave": "afterDelay", "files.autoSaveDelay": 100} if is_on else {}
        code.sandbox.write(".vscode/settings.json", json.dumps(settings))
        code.page.wait_for_timeout(500)
        code.keys.type("x"), code.keys.press("Backspace")
        code.page.wait_for_timeout(800)
        return is_on != bool(code.page.locator(".tab.dirty").count())

    back_to_the_editor(code)
    eventually(has_taken_effect, 30)


@contextmanager
def auto_saving(code):
    set_auto_save(code, True)
    try:
        yield
    finally:
        set_auto_save(code, False)


def has_no_warning(code):
    expect(code.page.locator(".notification-toast", has_text="Failed to save")).to_have_count(0)
    expect(code.page.locator(".tab.dirty")).to_have_count(0)


def test_every_edit_lands_between_auto_saves(code):
    file = code.open("auto.txt", "".join(f"old{k};\n" for k in range(12)))
    code.mode("Edit")
    with auto_saving(code):
        typing, typed = threading.Event(), ""
        read = lambda request: typing.wait(60) and tool("read_file", path="auto.txt")  # noqa: E731
        steps = [
            lambda _, k=k: threading.Event().wait(0.15) or edit("auto.txt", f"old{k};", f"new{k};") for k in range(12)
        ]
        code.send("Go.", read, *steps)
        code.editor.click()
        code.keys.press("Control+End")
        while len(code.model.requests) < 14:
            typed += (word := f"w{len(typed)}.")
            code.keys.type(word, delay=20)
            typing.set()
            code.page.wait_for_timeout(90 + 7 * len(typed) % 80)
        code.is_idle()
        whole = "".join(f"new{k};\n" for k in range(12)) + typed
        assert code.text() == whole and eventually(lambda: file.read_text() == whole)
        has_no_warning(code)
        code.button("Undo all changes").click()
        eventually(lambda: file.read_text() == whole.replace("new", "old"))


@pytest.mark.parametrize("is_auto", [False, True], ids=["saved by hand", "auto-save"])
def test_a_command_merges_with_typing_and_no_save_warns(code, is_auto, request):
    name, flag = f"merge{is_auto}.txt", code.sandbox.folder / f"go{is_auto}"
    request.addfinalizer(flag.touch)  # or a failure would leave the command running into the next test
    file = code.open(name, TEXT)
    code.mode("Auto")
    with auto_saving(code) if is_auto else threading.Lock():
        code.editor.click()
        code.keys.press("Control+Home")
        code.keys.type("one.")
        if is_auto:  # a write that falls between VS Code's check of the file and its own write is lost to all
            eventually(lambda: "one." in file.read_text())  # a tab is drawn as unsaved only a moment after a key
            has_no_warning(code)
        rewrite = f"perl -pi -e 's/old/a longer line/' {name}"
        code.send("Go.", shell(f"{rewrite}; until [ -e {flag} ]; do sleep 0.05; done; echo end >> {name}"), "All done.")
        eventually(lambda: "longer" in file.read_text())
        back_to_the_editor(code)
        code.keys.type("two.", delay=150)
        code.keys.press("Control+s")
        eventually(lambda: file.read_text() == "one.two.top\n\n\na longer line\n")
        has_no_warning(code)  # keys typed before a save has ended may get no auto-save
        code.keys.type("three.")
        if is_auto:
            eventually(lambda: "three." in file.read_text())
            has_no_warning(code)
        flag.touch()
        code.sees("All done.")
        code.is_idle()
        back_to_the_editor(code)
        code.keys.type("four.")
        code.keys.press("Control+s")
        eventually(lambda: file.read_text() == "one.two.three.four.top\n\n\na longer line\nend\n")
        has_no_warning(code)
        code.button("Undo all changes").click()
        code.page.get_by_role("button", name="Undo Too").click()
        eventually(lambda: file.read_text() == "one.two.three.four." + TEXT)


def test_undo_outlives_format_on_save_and_can_be_forced_and_redone(code):
    file = code.open("format.js", "let a = 1;\n")
    code.mode("Edit")
    finish(code, "one.", tool("read_file", path="format.js"), edit("format.js", "1;\n", "1;\nf(a,{k:1});\n"))
    code.editor.click()
    eventually(lambda: code.keys.press("Control+s") or "f(a, { k: 1 });" in file.read_text(), 40)
    code.button("Undo format.js").click()
    eventually(lambda: code.text() == "let a = 1;\n")
    code.button("Redo what was last undone").click()
    eventually(lambda: "k: 1" in code.text())
    code.editor.get_by_text("k", exact=True).dblclick()
    code.keys.type("mine")
    code.button("Undo format.js anyway").click()
    eventually(lambda: code.text() == "let a = 1;\n")
    code.button("Redo what was last undone").click()
    eventually(lambda: "mine: 1" in code.text())


def test_many_files_are_one_row_and_a_deleted_and_a_moved_file_make_sense(code, tmp_path):
    for number in range(500):
        code.sandbox.write(f"many/f{number}.txt", "x=1\n")
    code.sandbox.write("doomed.txt", "last words\n")
    code.open("here.txt", "moved text\n")
    code.mode("Auto")
    finish(code, "all.", shell("sed -i 's/=/ = /' many/*"), shell("rm doomed.txt; mv here.txt there.txt"))
    tabs, rows = code.page.locator(".tabs-container .tab"), code.panel.locator(".files .item")
    expect(tabs).to_have_text(["there.txt"])
    expect(code.input).to_be_focused()
    assert code.input.evaluate("() => document.hasFocus()")
    expect(rows).to_have_text([re.compile("doomed.txt.*deleted"), re.compile("there.txt.*from here.txt")])
    code.panel.get_by_title("Show the changes in doomed.txt").click()
    expect(code.page.locator(".monaco-diff-editor")).to_contain_text("last words")
    code.page.screenshot(path=tmp_path / "tray.png")
    code.panel.get_by_role("button", name=re.compile("^sed .*: 500 files")).click()
    expect(rows).to_have_count(502)
    code.panel.locator(".prompt").hover()
    code.panel.get_by_role("button", name="Rewind").click()
    expect(code.page.get_by_role("dialog")).to_contain_text("and 497 more")
    code.page.screenshot(path=tmp_path / "rewind.png")
    code.page.get_by_role("button", name="Rewind and Undo Edits").click()
    expect(tabs.filter(has_text="here.txt").filter(has_not_text="there.txt")).to_have_count(1)
    eventually(lambda: {each.read_text() for each in code.sandbox.project.glob("many/*.txt")} == {"x=1\n"}, 40)


def test_the_cursor_stays_where_a_command_changes_lines_above_and_below_it(code):
    file, gate = code.open("around.txt", "var a\n\nvar mine\n\nvar b\nend\n"), threading.Event()
    code.mode("Auto")
    code.send("Go.", lambda _: gate.wait(60) and shell("sed -i 's/var/const/; 1i header' around.txt"))
    back_to_the_editor(code)
    for key in "Control+Home", "ArrowDown", "ArrowDown", "End":
        code.keys.press(key)
    expect(code.page.locator(".statusbar")).to_contain_text("Ln 3, Col 9")
    gate.set()
    expect(code.page.locator(".statusbar")).to_contain_text("Ln 4, Col 11")
    code.keys.type(" too")
    code.keys.press("Control+s")
    eventually(lambda: file.read_text() == "header\nconst a\n\nconst mine too\n\nconst b\nend\n")


# This types in the very task in which the editor takes a reload in, before the extension can have heard of that.
TYPE_AT_THE_RELOAD = """editor => new MutationObserver((_, observer) => {
    if (!editor.textContent.includes("new")) return;
    observer.disconnect();
    const { editContext } = document.activeElement, at = editContext.selectionStart;
    const range = { updateRangeStart: at, updateRangeEnd: at, selectionStart: at + 1, selectionEnd: at + 1 };
    editContext.dispatchEvent(new TextUpdateEvent("textupdate", { text: "2", ...range }));
}).observe(editor, { childList: true, subtree: true })"""


def test_a_key_at_the_moment_of_a_reload_goes_where_the_cursor_was(code):
    code.open("moment.txt", "old\n\nx = 1\n\nold\nend\n")
    go = threading.Event()
    code.mode("Auto")
    code.send("Go.", lambda _: go.wait(60) and shell("sed -i s/old/new/ moment.txt"), "All done.")
    back_to_the_editor(code)
    for key in "Control+Home", "ArrowDown", "ArrowDown", "End":
        code.keys.press(key)
    code.editor.evaluate(TYPE_AT_THE_RELOAD)
    go.set()
    code.sees("All done.")
    eventually(lambda: code.text() == "new\n\nx = 12\n\nnew\nend\n")


def test_lines_that_a_command_appends_leave_the_cursor_in_the_last_line(code):
    code.open("appended.txt", "top\nlimit = 4")
    go = threading.Event()
    code.mode("Auto")
    code.send("Go.", lambda _: go.wait(60) and shell("printf '\\nadded\\n' >> appended.txt"), "All done.")
    back_to_the_editor(code)
    code.keys.press("Control+End")
    expect(code.page.locator(".statusbar")).to_contain_text("Ln 2, Col 10")
    go.set()
    code.sees("All done.")
    eventually(lambda: "added" in code.text())
    code.keys.type("2")
    eventually(lambda: code.text() == "top\nlimit = 42\nadded\n")


@pytest.mark.parametrize("user", ["waits", "pauses", "types"])
def test_keys_never_land_in_other_code_when_a_command_removes_the_line_being_typed(code, user, request):
    file = code.open(name := f"{user}.txt", text := "top\nnotes:\nend\n")
    code.sandbox.write(f"{name}.old", text)
    wipe, end = threading.Event(), threading.Event()
    request.addfinalizer(lambda: (wipe.set(), end.set()))
    code.mode("Auto")
    code.send("Go.", lambda _: wipe.wait(60) and shell(f"cp {name}.old {name}"), lambda _: end.wait(60) and "All done.")
    eventually(lambda: code.model.requests)
    back_to_the_editor(code)
    for key in "Control+Home", "ArrowDown", "End":
        code.keys.press(key)
    code.keys.type(" one\ntwo\nthree $17")
    code.keys.press("ArrowLeft")
    save(code)
    code.page.wait_for_timeout(0 if user == "types" else 4200)
    wipe.set()
    eventually(lambda: file.read_text() == text)
    if user != "types":
        eventually(lambda: code.text() == text)
    if user == "waits":
        end.set()
    if user != "pauses":
        expect(code.page.locator(".tab.dirty")).to_have_count(1)
        expect(code.page.locator(".statusbar")).to_contain_text("Ln 4, Col 9")
    code.keys.type(" four", delay=50)
    end.set()
    code.sees("All done.")
    code.is_idle()
    code.keys.press("Control+s")
    eventually(lambda: file.read_text() == "top\nnotes: one\ntwo\nthree $1 four7\nend\n")


def test_several_cursors_and_a_tab_in_the_background_keep_their_places(code, request):
    file = code.open("several.txt", text := "top\n\na = old\nbetween\nb = old + 1\nend\n")
    code.sandbox.write("several.old", text)
    gates = [threading.Event() for _ in range(3)]
    request.addfinalizer(lambda: [each.set() for each in gates])
    steps = shell("cp several.old several.txt"), shell("sed -i '1i one\\ntwo' several.txt"), "All done."
    code.mode("Auto")
    code.send(
        "Go.",
        *(lambda _, gate=gate, step=step: gate.wait(60) and step for gate, step in zip(gates, steps, strict=True)),
    )
    eventually(lambda: code.model.requests)
    back_to_the_editor(code)
    for key in "Control+Home", "ArrowDown", "ArrowDown", "End", "Control+d", "Control+d", "s", "u":
        code.keys.press(key)
    save(code)
    assert file.read_text().count("su") == 2
    gates[0].set()
    expect(code.page.locator(".tab.dirty")).to_have_count(1)
    code.keys.type("mmed", delay=50)
    assert code.text() == (typed := text.replace("old", "summed"))
    for key in "Escape", "Escape", "Control+End", "ArrowUp", "End", "!":
        code.keys.press(key)
    code.open("other.txt", "other\n")
    gates[1].set()
    eventually(lambda: len(code.model.requests) == 3)
    code.page.locator(".tab", has_text="several.txt").click()
    expect(code.page.locator(".statusbar")).to_contain_text("Ln 8, Col 5")
    gates[2].set()
    code.sees("All done.")
    code.is_idle()
    assert code.text() == "one\ntwo\n" + typed.replace("end", "end!")
    code.keys.press("Control+s")


def test_a_save_that_vs_code_refused_is_finished_once_it_would_lose_nothing(code):
    file = code.open("refused.txt", TEXT)
    back_to_the_editor(code)
    code.keys.type("mine.")
    file.write_text("somebody else's\n")
    code.keys.press("Control+s")
    expect(code.page.locator(".notification-toast", has_text="Failed to save")).to_be_visible()
    code.page.wait_for_timeout(1500)
    assert file.read_text() == "somebody else's\n"
    file.write_text(TEXT)
    eventually(lambda: file.read_text() == f"mine.{TEXT}")
    has_no_warning(code)


def test_replace_in_files_and_a_rename_during_a_command_outlive_undo_all(code):
    files = [code.sandbox.write(f"credits{k}.txt", "by an okapi\n") for k in range(3)]
    named, flags = code.open("before.txt", "mine\n"), code.sandbox.folder
    code.mode("Auto")
    code.send("Go.", shell("echo x > theirs.txt; for k in $(seq 600); do [ -e ../replaced ] || sleep 0.1; done"))
    eventually(named.with_name("theirs.txt").exists)
    code.command("Search: Replace in Files")
    code.page.locator(".search-widget .search-container textarea").fill("okapi")
    code.page.locator(".search-widget .replace-container textarea").fill("ibex")
    expect(code.page.locator(".search-view .messages").first).to_contain_text("3 results in 3 files")
    code.keys.press("Control+Alt+Enter")
    code.page.locator(".monaco-dialog-box").get_by_role("button", name="Replace").click()
    eventually(lambda: all("ibex" in each.read_text() for each in files))
    code.rename_active_file("afterwards.txt")
    code.show_panel()
    (flags / "replaced").touch()
    code.sees("Finished.")
    code.button("Undo all changes").click()
    code.page.get_by_role("button", name="Undo Too").click()
    eventually(lambda: not named.with_name("theirs.txt").exists())
    expect(code.panel.locator(".files .item, .uncertain .item")).to_have_count(0)
    assert all("ibex" in each.read_text() for each in files) and named.with_name("afterwards.txt").exists()


@pytest.mark.parametrize("is_in_front", [True, False])
def test_saved_typing_that_a_command_removes_is_restored_and_outlives_a_late_reload(code, is_in_front):
    file, flag = code.open(f"wiped{is_in_front}.txt", TEXT), code.sandbox.folder / f"wipe{is_in_front}"
    code.mode("Auto")
    wait = f"cp {file.name} {flag}.old; for k in $(seq 600); do [ -e {flag} ] || sleep 0.1; done"
    code.send("Go.", shell(f"{wait}; cp {flag}.old {file.name}"))
    eventually(flag.with_suffix(".old").exists)
    back_to_the_editor(code)
    code.keys.type("my ")
    save(code)
    code.page.wait_for_timeout(4200 if is_in_front else 500)  # the line that is being typed in would stay
    if not is_in_front:
        code.open("in front.txt", "other\n")
    flag.touch()
    code.button(f"Restore your text in {file.name}").click()
    code.is_idle()
    code.page.locator(".tab", has_text=file.name).click()
    code.page.wait_for_timeout(1500)  # for any reload that is still to come
    assert file.read_text() == code.text() == f"my {TEXT}"
    has_no_warning(code)


def test_the_tab_that_may_have_the_focus_stays_when_its_file_moves(code):
    code.open("first name.txt", "top\nend\n")
    code.mode("Auto")
    gate = threading.Event()
    code.send("Go.", lambda _: gate.wait(60) and shell("mv 'first name.txt' 'second name.txt'"))
    back_to_the_editor(code)
    code.keys.press("ArrowDown"), code.keys.press("End")
    gate.set()
    expect(follow := code.page.get_by_role("button", name="Go to the New File")).to_be_visible()
    expect(code.editor).to_contain_class("focused")
    follow.click()
    expect(code.page.locator(".tabs-container .tab")).to_have_text(["second name.txt"])
    code.keys.type("ing")
    eventually(lambda: code.text() == "top\nending\n")


def test_a_commands_own_line_stays_beside_the_typed_line_that_it_has_replaced(code, request):
    code.open("replaced.txt", "top\nend\n")
    wipe = threading.Event()
    request.addfinalizer(wipe.set)
    code.mode("Auto")
    code.send("Go.", lambda _: wipe.wait(60) and shell("sed -i '2s/.*/tax = 2/' replaced.txt"), "All done.")
    eventually(lambda: code.model.requests)
    back_to_the_editor(code)
    code.keys.press("Control+Home"), code.keys.press("End")
    code.keys.type("\ncount = 1")
    save(code)
    wipe.set()
    code.sees("All done.")
    eventually(lambda: code.text() == "top\ncount = 1\ntax = 2\nend\n")


def test_a_bracket_that_was_closed_in_advance_is_typed_over_after_its_line_has_come_back(code, request):
    code.open("closed.txt", "top\nend\n")
    wipe = threading.Event()
    request.addfinalizer(wipe.set)
    code.mode("Auto")
    code.send("Go.", lambda _: wipe.wait(60) and shell("sed -i 2d closed.txt"), "All done.")
    eventually(lambda: code.model.requests)
    back_to_the_editor(code)
    code.keys.press("Control+Home"), code.keys.press("End")
    code.keys.type("\nprint(sum([one", delay=50)
    save(code)
    wipe.set()
    code.sees("All done.")
    code.is_idle()
    eventually(lambda: code.text() == "top\nprint(sum([one]))\nend\n")
    code.keys.type("]), two) # typed", delay=50)
    eventually(lambda: code.text() == "top\nprint(sum([one]), two) # typed\nend\n")


def test_a_rename_with_a_new_line_above_the_typed_one_doubles_nothing(code, request):
    text = "top\nresult = 0\nresult += price * count\nreturn result\nend\n"
    file, start, end = code.open("summed.txt", text), threading.Event(), threading.Event()
    request.addfinalizer(lambda: (start.set(), end.set()))
    code.mode("Auto")
    rename = shell("sed -i -e s/result/acc/ -e '/price/i acc += fee * count' summed.txt")
    code.send("Go.", lambda _: start.wait(60) and rename, lambda _: end.wait(60) and "All done.")
    eventually(lambda: code.model.requests)
    back_to_the_editor(code)
    for key in "Control+Home", "ArrowDown", "ArrowDown", "End":
        code.keys.press(key)
    code.keys.type(" - disc")
    save(code)
    start.set()
    expect(code.page.locator(".statusbar")).to_contain_text("Ln 4, Col 28")
    code.keys.type("ount")
    save(code)
    end.set()
    code.is_idle()
    assert file.read_text() == "top\nacc = 0\nacc += fee * count\nacc += price * count - discount\nreturn acc\nend\n"


def test_a_line_that_the_user_deletes_during_a_run_stays_deleted(code, request):
    file, end = code.open("deleted.txt", "top\nunwanted\nend\n"), threading.Event()
    request.addfinalizer(end.set)
    code.send("Go.", lambda _: end.wait(60) and "All done.")
    eventually(lambda: code.model.requests)
    back_to_the_editor(code)
    for key in "Control+Home", "ArrowDown", "x":
        code.keys.press(key)
    save(code)
    assert "xunwanted" in file.read_text()
    code.keys.press("Control+Shift+K")
    end.set()
    code.sees("All done.")
    code.is_idle()
    code.keys.press("Control+s")
    eventually(lambda: file.read_text() == "top\nend\n")


def test_typing_while_a_command_has_emptied_the_file_takes_nothing_of_its_output(code, request):
    file, fill, end = code.open("slow.txt", "top\nmy notes:\nend\n"), code.sandbox.folder / "fill", threading.Event()
    request.addfinalizer(lambda: (fill.touch(), end.set()))
    code.mode("Auto")
    wipe = threading.Event()
    slowly = shell(
        "(until [ -e ../fill ]; do sleep 0.05; done; printf 'new top\\nmy notes: one\\nnew end\\n') > slow.txt"
    )
    code.send("Go.", lambda _: wipe.wait(60) and slowly, lambda _: end.wait(60) and "All done.")
    eventually(lambda: code.model.requests)
    back_to_the_editor(code)
    for key in "Control+Home", "ArrowDown", "End":
        code.keys.press(key)
    code.keys.type(" one")
    save(code)
    wipe.set()
    eventually(lambda: "top" not in code.text() and "one" in code.text())
    code.keys.type(" two")
    save(code)
    assert "two" in file.read_text()
    fill.touch()
    eventually(lambda: "new end" in code.text())
    code.keys.type(" three", delay=50)
    end.set()
    code.sees("All done.")
    code.is_idle()
    code.keys.press("Control+s")
    eventually(lambda: file.read_text() == "new top\nmy notes: one two three\nnew end\n")
