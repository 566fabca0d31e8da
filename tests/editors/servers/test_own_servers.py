"""These tests use real language servers, which the daemon starts itself."""

import venv

import pytest

from support.confining import needs_sandbox
from support.daemon import eventually, results, working_in
from support.editor import Editor
from support.git import tree
from support.languages import PYTHON, RENAME, TYPESCRIPT, problems_told, with_servers
from support.model_server import edit, tool

pytestmark = pytest.mark.editors


@pytest.fixture(params=[PYTHON, TYPESCRIPT], ids=["basedpyright", "typescript"])
def sample(request, sandbox):
    request.param.write(sandbox)
    sandbox.env["PATH"] = with_servers(sandbox.env["PATH"])
    assert sandbox.command("trust").returncode == 0
    return request.param


def outputs(events):
    return [each["output"] for each in results(events)]


def test_a_names_type_definition_and_references_and_an_outline(sandbox, sample):
    asked = {"name": "total"}, {"name": "count"}, {"name": "Till.count"}, {"path": sample.shop}, {"name": "nothing"}
    total, twins, one, outline, missing = outputs(sandbox.run(*(tool("symbols", **each) for each in asked)))
    assert total.startswith("Type: ") and "price:" in total.split("\n")[0] and f"Defined:\n{sample.shop}\n1|" in total
    assert "References: 3" in total and "🛒" in total
    assert twins.startswith("Several symbols") and twins.count(f"{sample.shop}:") == 2
    assert f"References: 1\n{sample.report}\n4|" in one and "does not occur" in missing
    assert [row.split("|")[1].split("(")[0].split()[-1][:4] for row in outline.split("\n")][::2] == [
        "tota",
        "coun",
        "coun",
    ]


def test_the_model_hears_what_it_broke_in_other_files_but_not_what_was_broken(sandbox, sample):
    warm = tool("diagnostics", path=sample.report)
    breaking = edit(sample.shop, " total(", " amount(")
    sandbox.run(
        warm,
        tool("read_file", path=sample.shop),
        breaking,
        tool("shell", command=f"sed -i 's/price \\* 2/\"x\"/' {sample.shop}"),
    )
    by_edit, by_command = map(problems_told, sandbox.model.requests[-2:])
    assert {row.split(":")[0] for row in by_edit} == {sample.cart, sample.report} and "not assignable" not in str(
        by_edit
    )
    assert [row.split(":")[:2] for row in by_command] == [[sample.shop, "2"]]


def test_a_report_from_a_server_that_is_still_starting_is_not_lost(sandbox, sample):
    sandbox.run(*sample.toggles(1)[:2], tool("diagnostics", path=sample.shop), tool("glob", pattern="*"))
    assert sandbox.model.sent().count("[New problems") == 1


@pytest.mark.parametrize("name", ["venv", ".my-env"])
def test_a_python_server_uses_the_projects_own_environment(sandbox, name):
    venv.create(sandbox.project / name, symlinks=True)
    (next((sandbox.project / name).glob("lib/*/site-packages")) / "installed.py").write_text("")
    sandbox.write("a.py", "import installed\nimport absent\n")
    sandbox.env["PATH"] = with_servers(sandbox.env["PATH"])
    sandbox.command("trust")
    (found,) = outputs(sandbox.run(tool("diagnostics", path="a.py")))
    assert "absent" in found and "installed" not in found


@pytest.mark.parametrize("mode", ["edit", pytest.param("sandbox", marks=needs_sandbox)])
def test_a_rename_lands_in_a_run_and_is_undone_as_one_step(sandbox, sample, mode):
    def servers():
        return [line for line in working_in(sandbox.project).values() if b"--stdio" in line]

    before = tree(sandbox.project)
    running = []
    events = sandbox.run(RENAME, lambda request: running.extend(servers()) or "Done.", mode=mode)
    assert outputs(events)[0].startswith("Renamed in 3 files") and f"{sample.cart}:3|" in outputs(events)[0]
    assert (sandbox.project / sample.cart).read_bytes().decode() == sample.files[sample.cart].replace(
        "total", "amount", 2
    )
    assert "New problems" not in sandbox.model.sent()
    assert running
    eventually(lambda: not working_in(sandbox.project))
    editor = Editor(sandbox)
    editor.session = events[-1]["sessionId"]
    assert len({each["callId"] for each in editor.orca("review/list")["changes"]}) == 1
    assert editor.orca("review/undo")["conflicts"] == [] and tree(sandbox.project) == before


def test_a_rename_sees_unsaved_text_asks_once_and_is_refused_when_it_has_gone_stale(sandbox, sample):
    editor, cart, asked = Editor(sandbox, mode="ask", plugin=("approval", "save")), sandbox.project / sample.cart, []
    editor.open(cart)
    editor.type(cart, "total(1)", "total(1), total(7)")
    before, typing = tree(sandbox.project), iter([("total(7)", "total(7), total(8)"), ("🛒", "cart")])

    def approve(params):
        asked.append(params["preview"])
        editor.type(cart, *next(typing))
        return {"decision": "once"}

    editor.handlers["orca/approval"] = approve
    assert outputs(editor.prompt(RENAME))[0].startswith("Nothing changed") and tree(sandbox.project) == before
    editor.prompt(RENAME)
    assert (
        '"cart", amount(1), amount(7), amount(8)' in editor.text(cart) and cart.read_bytes() == before[sample.cart][0]
    )
    assert [len(each["changes"]) for each in asked] == [3, 3] and asked[0]["title"].startswith(
        f"Rename {sample.shop}, "
    )
