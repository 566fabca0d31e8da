"""These tests cover what an undo takes, what it says, and how its work is brought back."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from support.daemon import eventually
from support.git import commit_all
from support.model_server import edit, tool

from .steps import back_to_the_editor, finish, shell

pytestmark = pytest.mark.editors


def toast(code, text):
    return code.page.locator(".notification-toast", has_text=text)


def run_script(code, name, script, *before):
    """Has the agent run a script, whose changes are uncertain, and returns the title that they stand under."""
    code.sandbox.write(name, script)
    code.mode("Auto")
    finish(code, f"{name}.", *before, shell(f"sh {name}"))
    return f"Changed while `sh {name}` ran"


def texts(*files):
    return [each.read_text() for each in files]


def test_uncertain_changes_stand_apart_and_one_more_key_undoes_them(code, tmp_path):
    sure, other = code.sandbox.write("sure.txt", "old\n"), code.sandbox.write("unsure2.txt", "old\n")
    unsure = code.open("unsure1.txt", "old\n")
    title = run_script(code, "both.sh", "sed -i s/old/new/ unsure?.txt", shell("sed -i s/old/new/ sure.txt"))
    expect(code.panel.locator(".files .item")).to_have_text([re.compile("^sure.txt")])
    expect(code.button("1 file changed")).to_be_visible()
    expect(code.panel.locator(".uncertain")).to_contain_text(title)
    expect(code.panel.locator(".uncertain .item")).to_have_text(["unsure1.txt+1−1", "unsure2.txt+1−1"])
    expect(code.lenses()).to_have_text([re.compile(r"^\s*Changed\swhile.*Keep.*Undo")])
    expect(code.page.locator(".statusbar")).to_contain_text("1 to review · 2 uncertain")
    code.button("Undo all changes").click()
    expect(toast(code, "Undid changes to sure.txt.")).to_be_visible()
    expect(toast(code, "Undo it too?")).to_contain_text("That may be your own work")
    code.input.focus()
    code.keys.type("yes u")
    code.page.screenshot(path=tmp_path / "offer.png")
    assert texts(sure, unsure, other) == ["old\n", "new\n", "new\n"]
    code.keys.press("Control+Shift+A")
    expect(toast(code, "Undid changes to unsure1.txt")).to_be_visible()
    assert texts(unsure, other) == ["old\n", "old\n"]


def test_a_rewind_offers_uncertain_files_which_can_be_left_or_picked(code, tmp_path):
    files = [code.sandbox.write(f"picked{k}.txt", "old\n") for k in range(2)]
    run_script(code, "pick.sh", "sed -i s/old/new/ picked?.txt")
    code.page.screenshot(path=tmp_path / "only uncertain.png")
    code.button("Undo all changes").click()
    expect(toast(code, "Nothing was undone.")).to_be_visible()
    toast(code, "Undo it too?").get_by_role("button", name="Leave").click()
    code.page.wait_for_timeout(1000)  # VS Code shows no more than three notifications in 800 ms
    code.panel.locator(".prompt").hover()
    code.button("Rewind to before this prompt").click()
    code.page.get_by_role("button", name="Rewind and Undo Edits").click()
    toast(code, "Undo it too?").get_by_role("button", name="Choose Files").click()
    code.pick("picked1.txt")
    code.page.screenshot(path=tmp_path / "pick.png")
    code.picker.get_by_role("button", name="OK").click()
    expect(toast(code, "Undid changes to picked1.txt.")).to_be_visible()
    assert texts(*files) == ["new\n", "old\n"]


def test_a_call_is_undone_whole_also_inside_an_earlier_change(code, tmp_path):
    files = [code.sandbox.write(f"call{k}.txt", "old\n") for k in range(3)]
    code.mode("Auto")
    first = [tool("read_file", path="call0.txt"), edit("call0.txt", "old", "old and more")]
    finish(code, "call.", *first, shell(command := "sed -i s/o/0/g call0.txt call1.txt call2.txt"))
    expect(code.panel.locator(".files .item:visible")).to_have_count(3)
    code.page.screenshot(path=tmp_path / "call.png")
    code.button(f"Undo 3 files: {command}").click()
    eventually(lambda: texts(*files) == ["old and more\n", "old\n", "old\n"])


def test_what_a_redo_leaves_can_be_brought_back(code, tmp_path):
    files = [code.sandbox.write(f"back{k}.txt", "old\n") for k in range(2)]
    code.mode("Auto")
    finish(code, "back.", shell("sed -i s/old/new/ back0.txt back1.txt"))
    code.button("Undo all changes").click()
    expect(toast(code, "Undid changes to back0.txt")).to_be_visible()
    files[1].write_text("something else\n")
    code.button("Redo what was last undone").click()
    toast(code, "Redid back0.txt.").get_by_role("button", name="Show Undone Files").click()
    expect(code.picker.locator(".monaco-list-row").first).to_contain_text("back1.txt, changed by an undo")
    code.page.screenshot(path=tmp_path / "undone.png")
    code.keys.press("Enter")
    toast(code, "so its old content is in").get_by_role("button", name="Open").click()
    expect(code.editor).to_contain_text("new")
    assert texts(*files) == ["new\n", "something else\n"]


def test_my_missing_text_comes_first_and_is_restored_or_dismissed(code, tmp_path):
    code.open("lost.txt", "top\n")
    code.mode("Auto")
    mine = code.panel.get_by_role("group", name="Your text")
    for word, action in ("forgotten", "Dismiss"), ("precious", "Restore"):
        flag = code.sandbox.folder / word
        wait = f"cp lost.txt {flag}.old; until grep -q {word} lost.txt; do sleep 0.003; done"
        code.sandbox.write("lose.sh", f"{wait}; sleep 4.2; cp {flag}.old lost.txt; sleep 1")  # after a pause in typing
        code.send("Go.", shell("sh lose.sh"), f"Lost the {word}.")
        eventually(flag.with_suffix(".old").exists)
        back_to_the_editor(code)
        code.keys.press("Control+End")
        code.keys.type(f"{word}\n")
        code.keys.press("Control+s")
        expect(mine.locator("pre")).to_have_text(word)
        code.is_idle()
        code.page.screenshot(path=tmp_path / f"{action}.png")
        expect(code.panel.locator(".uncertain")).to_be_hidden()
        code.button(f"{action} your text in lost.txt").click()
        expect(mine).to_be_hidden()
    expect(toast(code, "Your text is back in lost.txt.")).to_be_visible()
    assert code.text() == "top\nprecious\n"


def test_the_ignored_files_of_a_folder_are_one_row_that_is_undone_by_name(code, tmp_path, request):
    code.sandbox.write("nest/.gitignore", "*.db\n")
    files = [code.sandbox.write(f"nest/data/{name}.db", "old\n") for name in "ab"]
    commit_all(code.sandbox.project / "nest")
    request.addfinalizer(lambda: shutil.rmtree(code.sandbox.project / "nest"))
    code.mode("Auto")
    finish(code, "ignored.", shell("sed -i s/old/new/ nest/data/a.db nest/data/b.db"))
    row = code.panel.locator(".files .item")
    expect(row).to_have_text([re.compile("ignored by git: changed a.db")])
    expect(row.locator("button.name")).to_have_count(0)
    code.button("Undo all changes").click()
    expect(toast(code, "Nothing was undone.")).to_contain_text("one by one")
    code.page.screenshot(path=tmp_path / "ignored.png")
    row.get_by_role("button", name="Undo").click()
    eventually(lambda: texts(*files) == ["old\n", "old\n"])


def test_two_chats_in_one_file_have_a_row_a_diff_and_an_undo_each(code, tmp_path):
    file = code.open("both.txt", "first\n\n\n\nsecond\n")
    code.mode("Edit")
    finish(code, "one.", tool("read_file", path="both.txt"), edit("both.txt", "first", "FIRST"))
    code.command("Orca: New Chat")
    expect(code.panel.locator(".files .item")).to_contain_text("another chat")
    finish(code, "two.", tool("read_file", path="both.txt"), edit("both.txt", "second", "SECOND"))
    expect(code.panel.locator(".files .item")).to_have_text(["both.txt+1−1", "both.txtanother chat+1−1"])
    for index, old in enumerate([r"FIRST\s*second", r"first\s*SECOND"]):
        code.panel.get_by_title("Show the changes in both.txt").nth(index).click()
        expect(code.page.locator(".editor.original .view-lines").first).to_contain_text(re.compile(old))
    code.page.screenshot(path=tmp_path / "two.png")
    code.command("Orca: Undo the Changes in This File")
    eventually(lambda: file.read_text() == "first\n\n\n\nSECOND\n")
    code.button("Redo what was last undone").click()
    expect(code.panel.locator(".files .item")).to_have_count(2)
    for name, left in ("both.txt", "FIRST\n\n\n\nsecond\n"), ("both.txt of another chat", "first\n\n\n\nSECOND\n"):
        code.button(f"Undo {name}").click()
        eventually(lambda left=left: file.read_text() == left)
        code.button("Redo what was last undone").click()
        eventually(lambda: file.read_text() == "FIRST\n\n\n\nSECOND\n")
        expect(code.panel.locator(".files .item")).to_have_count(2)
    code.button("Keep all changes").click()
    expect(code.panel.locator(".files .item")).to_have_text(["both.txtanother chat+1−1"])


@pytest.mark.parametrize("is_in_front", [True, False])
def test_a_tab_follows_a_move_that_is_undone_and_redone(code, is_in_front):
    source, target, name = f"from{is_in_front}", f"to{is_in_front}", f"moving{is_in_front}.txt"
    code.open(f"{source}/{name}", "moved text\n")
    if not is_in_front:
        code.open("front.txt", "other\n")
    code.mode("Auto")
    finish(code, "move.", shell(f"mv {source} {target}"))
    tab = code.page.locator(".tabs-container .tab", has_text=name)
    is_struck_out = """tab => [...tab.querySelectorAll("*")]
        .some(each => getComputedStyle(each).textDecorationLine === "line-through")"""
    for action, folder in [("Undo all changes", source), ("Redo what was last undone", target)] * 2:
        code.button(action).click()
        expect(tab.locator(f"[aria-label*='{folder}/{name}']")).to_have_count(1)
        code.page.wait_for_timeout(1500)  # VS Code hears of the disk late
        eventually(lambda: not tab.evaluate(is_struck_out))


def test_a_merged_buffer_stays_unsaved_and_is_saved_without_a_conflict(code):
    file = code.open("unsaved.txt", "top\n\n\nold\n")
    code.keys.type("my ")
    code.mode("Auto")
    finish(code, "merge.", shell("sed -i 's/old/a longer line/' unsaved.txt"))
    eventually(lambda: code.text() == "my top\n\n\na longer line\n")
    expect(code.page.locator(".tab.dirty")).to_have_count(1)
    assert "my" not in file.read_text()
    back_to_the_editor(code)
    code.keys.press("Control+s")
    eventually(lambda: file.read_text() == "my top\n\n\na longer line\n")
    expect(code.page.locator(".tab.dirty")).to_have_count(0)
    expect(toast(code, "Failed to save")).to_have_count(0)
