import subprocess
import sys

import pytest

from harness import Transcript, Workspace
from harness.kernel import UserMessage
from orca_daemon.addons.memory import digest, notes
from orca_daemon.addons.memory.tool import Memory
from orca_daemon.common.launch import Launch
from support.daemon import KEY, results
from support.model_server import tool
from support.tools import Bench

TYPED = "<!-- orca memory, version 1 -->\n# Mine\n\n- Use pnpm.\n* Tests are slow,\n  so run few.\nNo bullet, ü"


@pytest.fixture
def bench(sandbox, monkeypatch):
    monkeypatch.setenv("ORCA_DAEMON_HOME", str(sandbox.home))
    workspace = Workspace(sandbox.project, secrets=[KEY])
    made = Bench(sandbox.project, workspace, tools=[Memory(workspace, Launch.of_process({}))])
    made.warnings, made.book = [], notes.Notebook("workspace", workspace.root, Launch.of_process({}).folders)
    made.book.path.parent.mkdir()
    made.extensions.append(digest.RecentNotes(workspace, Launch.of_process({}), workspace.root, made.warnings.append))
    return made


def digests(bench):
    return [m.text for m in bench.transcript.messages if isinstance(m, UserMessage) and m.kind == "notice"]


async def test_save_search_and_forget(bench):
    saved = await bench.ok("memory", action="save", text=f"Deploys need\n{KEY}")
    assert saved == await bench.ok("memory", action="save", text=f"Deploys need {KEY}")
    await bench.ok("memory", action="save", text="回答は日本語で", scope="user")
    found = await bench.ok("memory", action="search", query="how to deploy")
    assert found == f"{saved[9:17]} (workspace) Deploys need [hidden key]"
    assert "(user)" in await bench.ok("memory", action="search", query="日本語")
    await bench.ok("memory", action="forget", id=saved[9:17])
    assert (await bench.ok("memory", action="search")).count("[") == 1
    assert "no note with the id" in await bench.refused("memory", action="forget", id="123456")
    assert "at most 500" in await bench.refused("memory", action="save", text="x" * 501)


@pytest.mark.parametrize("data", [TYPED.encode(), TYPED.replace("\n", "\r\n").encode("utf-8-sig")], ids=["lf", "crlf"])
def test_what_a_person_typed_is_read_and_kept(bench, data):
    bench.book.path.write_bytes(data)
    assert [note.text for note in bench.book.notes()] == ["Use pnpm.", "Tests are slow, so run few.", "No bullet, ü"]
    added = bench.book.add("- # odd")
    assert bench.book.notes()[-1] == added
    bench.book.remove([added])
    assert bench.book.path.read_bytes().rstrip() == data.removeprefix(b"\xef\xbb\xbf")


@pytest.mark.parametrize(
    ("data", "why"),
    [(TYPED.encode("utf-16"), "not UTF-8"), (TYPED.replace("1", "2").encode(), "version is 2")],
    ids=range(2),
)
async def test_a_file_that_cannot_be_read_is_reported_and_left(bench, data, why):
    bench.book.path.write_bytes(data)
    assert why in await bench.refused("memory", action="save", text="x") and why in bench.warnings[0]
    assert bench.book.path.read_bytes() == data


async def test_a_capped_digest_enters_a_new_session_and_a_compacted_one(bench):
    bench.book.path.write_text("".join(f"- Note ü {number}\n" for number in range(notes.MAX_NOTES)), "utf-8")
    await bench.ok("memory", action="save", text="Be brief.", scope="user")
    assert "Forget some first" in await bench.refused("memory", action="save", text="One too many.")
    (first,) = digests(bench)
    assert len(first.encode()) <= digest.MAX_BYTES and "- Note ü 999\n" in first and "more: search" in first
    bench.transcript.messages.append(UserMessage((), "compaction"))
    await bench.ok("glob", pattern="*")
    assert "Be brief." in digests(bench)[1]
    bench.transcript = Transcript()
    await bench.ok("glob", pattern="*")
    assert len(digests(bench)) == 1


def test_processes_that_write_at_once_lose_nothing(bench, sandbox):
    code = f"""import sys; from orca_daemon.addons.memory.notes import Notebook
from orca_daemon.common.launch import Launch
book = Notebook("workspace", {bench.workspace.root!r}, Launch.of_process({{}}).folders)
print(flush=True); sys.stdin.read()
for n in range(40): book.add(f"{{sys.argv[1]}} {{n}}")"""
    options = {"env": sandbox.env, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", code, name], **options) for name in "ab"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0, 0] and len(bench.book.notes()) == 80


def test_notes_reach_the_next_session_and_the_command_line(sandbox):
    saves = [tool("memory", action="save", text=f"A {scope} note.", scope=scope) for scope in ("workspace", "user")]
    user_note = results(sandbox.run(saves))[1]["output"][10:16]
    sandbox.run()
    assert "- A workspace note.\\n- A user note." in sandbox.model.sent() and not any(sandbox.project.iterdir())
    assert sandbox.command("memory", "--clear").stdout == "Forgot 1 for this folder.\n"
    listed = sandbox.command("memory").stdout
    assert "No notes." in listed and f"{user_note}  A user note." in listed
    assert sandbox.command("memory", "--forget", user_note, "abc").returncode == 2
    assert sandbox.command("memory", "--forget", user_note).stdout == "Forgot 1.\n"
